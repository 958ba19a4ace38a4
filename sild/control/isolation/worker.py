"""The child process of an isolated Python controller. Its stdin is the pickled host that it runs."""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from math import inf
from pathlib import Path
from time import monotonic

import orjson

from sild.control.host import ControllerHost
from sild.control.isolation.child_process import REPLIES_VARIABLE, REQUESTS_VARIABLE
from sild.control.isolation.protocol import Message, decode_inputs, encode_message
from sild.control.parameters import to_parameter_value

TRACEBACK_SIGNAL = signal.SIGUSR1

_ATTRIBUTES_PERIOD_S = 0.25


class Worker:
    """Answers the protocol's requests, and one more: `{"save": PATH}` pickles the host there."""

    def __init__(self) -> None:
        self._host: ControllerHost | None = None
        self._parameters: Message = {}
        self._attributes_due_s = -inf

    def handle_request(self, request: Message) -> Message:
        """Return the reply. Raises whatever the controller raises."""
        host = self._host = self._host or pickle.load(sys.stdin.buffer)
        if "save" in request:
            Path(request["save"]).write_bytes(pickle.dumps(host))
            return {}
        if request["parameters"] != self._parameters:
            self._update_parameters(host, request["parameters"])
        host.compute_outputs(*decode_inputs(request), request["dt_s"])
        reply: Message = {
            "outputs": host.outputs,
            "telemetry": host.telemetry,
            "pid_terms": host.get_pid_terms(),
        }
        if (now_s := monotonic()) >= self._attributes_due_s:
            self._attributes_due_s = now_s + _ATTRIBUTES_PERIOD_S
            reply["attributes"] = host.describe_state()
        return reply

    def _update_parameters(self, host: ControllerHost, parameters: Message) -> None:
        """A value with null in it can only be an infinite default, which the host has already."""
        self._parameters = parameters
        finite = {name: value for name, value in parameters.items() if b"null" not in orjson.dumps(value)}
        values = {name: to_parameter_value(value) for name, value in finite.items()}
        host.update_values({name: value for name, value in values.items() if value != host.values[name]})


def serve_requests() -> None:
    """Run until sild closes the pipe. A crash or TRACEBACK_SIGNAL prints the Python stack."""
    faulthandler.enable()
    faulthandler.register(TRACEBACK_SIGNAL, all_threads=False, chain=True)
    worker = Worker()
    with (
        Path(os.environ[REQUESTS_VARIABLE]).open("rb") as requests,
        Path(os.environ[REPLIES_VARIABLE]).open("wb") as replies,
    ):
        for line in requests:
            try:
                reply = worker.handle_request(orjson.loads(line))
            except BaseException as error:
                reason = traceback.format_exception_only(error)[-1]
                reply = {"error": reason, "traceback": traceback.format_exc()[-20_000:]}
            replies.write(encode_message(reply))
            replies.flush()


if __name__ == "__main__":
    serve_requests()
