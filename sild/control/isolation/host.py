"""The host of a controller that runs in a child process."""

import gc
import os
import pickle
import sys
import weakref
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from time import monotonic
from typing import Any

from sild.control import hang_detector
from sild.control.controller_info import ControllerInfo
from sild.control.host import NO_PID_TERMS, ControllerHost
from sild.control.isolation import protocol, worker
from sild.control.isolation.child_process import ChildProcess
from sild.control.setup import OFFLINE_SETUP_TIMEOUT_S
from sild.control.signals import Signals
from sild.control.telemetry import describe_attributes
from sild.flight.aircraft import Loops
from sild.flight.state import State

_BURST_WAIT_S = 0.001
_MIN_BURST_DT_S = 0.003  # shorter ticks can be that close together in real time
_COLLECTION_CHILD_COUNT = 4

_children: weakref.WeakSet[ChildProcess] = weakref.WeakSet()


class IsolatedHost(ControllerHost):
    """Its `instance` is the ChildProcess. `local_host` is the host that a Python child runs.

    Offline, a tick waits for each step. With `is_live` it does not, and the last outputs are held.
    """

    def __init__(self, info: ControllerInfo, loops: Loops, local_host: ControllerHost) -> None:
        self._local_host, self.instance = local_host, None
        super().__init__(info, loops)

    def restart(self) -> None:
        """End the child, if there is one."""
        if isinstance(self.instance, ChildProcess):
            self.instance.close()
        super().restart()
        self._memory: Any = None
        self._attributes: dict[str, Any] = {}
        self._pid_terms = NO_PID_TERMS

    def adopt_instance(self, clone: ControllerHost, is_deferred: bool) -> None:
        assert isinstance(clone, IsolatedHost)
        super().adopt_instance(clone, is_deferred)
        self._memory, self._attributes, self._pid_terms = clone._memory, clone._attributes, clone._pid_terms

    def _set_attributes(self, values: object) -> None:
        """Every request carries the parameters."""

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Collect the reply to an earlier tick, start a step if one is due, and write the latest outputs."""
        child = self.instance
        if self.is_live and isinstance(child, ChildProcess):
            self.poll_outputs(dt_s)
            if elapsed_s := self._advance_timer(dt_s, is_ready=not child.is_busy):
                self._send_request(state, signals, elapsed_s, self.info.plugin_class.deadline_s)
        elif elapsed_s := self._advance_timer(dt_s):
            self.compute_outputs(state, signals, elapsed_s)
        self.write_outputs(signals)

    def poll_outputs(self, dt_s: float) -> None:
        """The ticks of a sped-up simulator come in bursts, and in those a quick step is waited for."""
        child = self.instance
        if self.is_live and isinstance(child, ChildProcess):
            is_burst = child.is_busy and dt_s > _MIN_BURST_DT_S and monotonic() < child.sent_s + _BURST_WAIT_S
            self._accept_reply(child.poll_reply(_BURST_WAIT_S if is_burst else 0.0))

    def compute_outputs(self, state: State, signals: Signals, dt_s: float) -> None:
        """Run one step and wait for it. The first starts the process."""
        if isinstance(self.instance, ChildProcess):
            timeout_s = max(hang_detector.OFFLINE_STEP_TIMEOUT_S, self.info.plugin_class.deadline_s)
            self._send_request(state, signals, dt_s, timeout_s)
        else:
            is_reset = self.instance is None or (bool(self.info.program) and self._memory is None)
            self.instance = self._start_child(self.instance)
            self._send_request(state, signals, dt_s, OFFLINE_SETUP_TIMEOUT_S, is_reset)
        try:
            self._accept_reply(self.instance.wait_for_reply())
        except BaseException:
            self.restart()  # a clone that is being set up would keep its child through the traceback
            raise

    def _start_child(self, pickled_host: bytes | None) -> ChildProcess:
        if len(_children) >= _COLLECTION_CHILD_COUNT and not self.is_live:
            gc.collect()  # a finished flight is cyclic garbage, and its children run until it is collected
        if self.info.program:
            child = ChildProcess(self.info.program, self.info.directory)
        else:
            with TemporaryFile() as stdin:
                stdin.write(pickled_host or pickle.dumps(self._local_host))
                stdin.seek(0)
                child = ChildProcess(
                    (sys.executable, "-P", "-u", "-m", worker.__name__),
                    environment={"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=stdin,
                    traceback_signal=worker.TRACEBACK_SIGNAL,
                )
        if self.is_live:
            child.disable_preemption()
        _children.add(child)
        return child

    def _send_request(
        self, state: State, signals: Signals, dt_s: float, timeout_s: float, is_reset: bool = False
    ) -> None:
        line = protocol.encode_request(state, signals, dt_s, self.values, is_reset, self._memory)
        self.instance.send_request(line, timeout_s)

    def _parse_reply(self, line: bytes) -> protocol.Message:
        try:
            return protocol.parse_reply(line)
        except protocol.ReportedError as error:
            reported = self.instance.build_error(*error.args)
            raise reported from reported.__cause__

    def _accept_reply(self, line: bytes | None) -> None:
        if line is None:
            return
        reply = protocol.validate_reply(self._parse_reply(line), self.info)
        self.outputs, self.telemetry, self._memory, attributes, self._pid_terms = reply
        if attributes is not None:
            self._attributes = attributes
        # With no `rate_hz` it steps as often as it can, so it is never late.
        if self.instance.busy_s > self.period_s > 0.0:
            self.step_duration_s = self.instance.busy_s

    def describe_state(self) -> dict[str, Any]:
        return describe_attributes(self._attributes)

    def get_pid_terms(self) -> tuple[float, float, float]:
        return self._pid_terms

    def __copy__(self) -> IsolatedHost:
        """For `clone_unstarted`, which must neither wait for the child nor end it."""
        clone = object.__new__(IsolatedHost)
        vars(clone).update(vars(self), instance=None)
        return clone

    def __getstate__(self) -> dict[str, Any]:
        """In a copy, `instance` is what its own child starts from: the pickled host of a Python child."""
        child = self.instance
        if not isinstance(child, ChildProcess):
            return dict(vars(self))
        if child.is_busy:
            self._accept_reply(child.wait_for_reply())
        if self.info.program:
            return vars(self) | {"instance": b""}
        with NamedTemporaryFile() as file:
            child.send_request(protocol.encode_message({"save": file.name}), OFFLINE_SETUP_TIMEOUT_S)
            self._parse_reply(child.wait_for_reply())
            return vars(self) | {"instance": Path(file.name).read_bytes()}
