"""A child process that answers each request line with one reply line, within a deadline."""

import os
import select
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import IO

REQUESTS_VARIABLE, REPLIES_VARIABLE = "CONTROLLER_REQUESTS", "CONTROLLER_REPLIES"
MAX_REPLY_BYTES = 1 << 20

_READ_BYTES = 1 << 16
_KEPT_OUTPUT_BYTES = 16_000
_POLL_PERIOD_S = 0.01
# For a failed child to print its traceback and exit: while it is polled, and while it is waited for.
_POLLED_EXIT_TIMEOUT_S, _EXIT_TIMEOUT_S = 0.1, 2.0
# The guard leads the child's process group, and kills it once sild's end of its stdin closes. The kernel
# closes that even after SIGKILL, and the child cannot block the guard by hanging in native code.
_GUARD_COMMAND = ("/bin/sh", "-c", "read line; kill -KILL 0")


class ChildOutput(Exception):
    """What the child printed, or its traceback. It is the `__cause__` of a ChildProcessError."""


class _ProcessGroup:
    """The child, whatever it starts, and the guard. Only its own threads ever wait for them."""

    def __init__(
        self,
        command: Sequence[str],
        directory: Path | None,
        environment: Mapping[str, str],
        stdin: IO[bytes] | None,
        descriptors: Sequence[int],
    ) -> None:
        self.output_tail = b""
        self.has_ended = threading.Event()
        self._guard = subprocess.Popen(
            _GUARD_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0
        )
        try:
            self.child = subprocess.Popen(
                command,
                bufsize=0,
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=directory,
                env={**os.environ, **environment},
                pass_fds=descriptors,
                process_group=self._guard.pid,
            )
        except BaseException:
            self._guard.communicate()
            raise
        threading.Thread(target=self._reap_processes, name="child-reaper", daemon=True).start()

    def _reap_processes(self) -> None:
        forwarder = threading.Thread(target=self._forward_output, name="child-output", daemon=True)
        forwarder.start()
        self.child.wait()
        self.kill_processes()
        forwarder.join(_EXIT_TIMEOUT_S / 2)
        self.has_ended.set()
        self._guard.wait()

    def _forward_output(self) -> None:
        assert self.child.stdout
        with self.child.stdout as output:
            while block := output.read(_READ_BYTES):
                self.output_tail = (self.output_tail + block)[-_KEPT_OUTPUT_BYTES:]
                with suppress(OSError):
                    os.write(2, block)

    def kill_processes(self) -> None:
        assert self._guard.stdin
        self.child.kill()
        self._guard.stdin.close()


def _release_resources(group: _ProcessGroup, *descriptors: int) -> None:
    group.kill_processes()
    for descriptor in descriptors:
        os.close(descriptor)


class ChildProcess:
    """The lines go through two pipes of their own, and what the child prints goes to sild's stderr.

    The child is killed by `close`, when this is garbage collected, and when sild ends in any way.
    `traceback_signal` makes a child that has missed its deadline print where it is, and exit.
    """

    def __init__(
        self,
        command: Sequence[str],
        directory: Path | None = None,
        environment: Mapping[str, str] = {},
        stdin: IO[bytes] | None = None,
        traceback_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        (child_requests, self._requests), (self._replies, child_replies) = os.pipe(), os.pipe()
        paths = {REQUESTS_VARIABLE: f"/dev/fd/{child_requests}", REPLIES_VARIABLE: f"/dev/fd/{child_replies}"}
        try:
            self._group = _ProcessGroup(
                command, directory, {**environment, **paths}, stdin, (child_requests, child_replies)
            )
        except OSError as error:
            os.close(self._requests)
            os.close(self._replies)
            location = f" in {directory}" if directory else ""
            raise ChildProcessError(f"cannot start {command[0]}{location}: {error.strerror}") from None
        finally:
            os.close(child_requests)
            os.close(child_replies)
        self.close = weakref.finalize(self, _release_resources, self._group, self._requests, self._replies)
        os.set_blocking(self._requests, False)
        self._poller = select.poll()
        self._poller.register(self._replies, select.POLLIN)
        self._traceback_signal = traceback_signal
        self.is_busy = False  # a request has no reply yet
        self.busy_s = 0.0  # how long the last request is known to have had none
        self.sent_s, self._timeout_s = 0.0, inf
        self._received = b""
        self._failure: str | None = None
        self._exit_deadline_s = inf

    def disable_preemption(self) -> None:
        """Keep a request from giving the child the sender's core in mid-tick. Its CPU share is unchanged."""
        if sys.platform == "linux":
            with suppress(OSError):
                os.sched_setscheduler(self._group.child.pid, os.SCHED_BATCH, os.sched_param(0))

    def send_request(self, line: bytes, timeout_s: float) -> None:
        """`line` ends with a newline. This never blocks."""
        self.is_busy, self.busy_s, self.sent_s, self._timeout_s = True, 0.0, monotonic(), timeout_s
        try:
            is_sent = os.write(self._requests, line) == len(line)
        except BrokenPipeError:  # `poll_reply` reports the exit
            return
        except BlockingIOError:
            is_sent = False
        if not is_sent:
            raise self.build_error(f"its request of {len(line):,} bytes does not fit in the pipe")

    def poll_reply(self, wait_s: float = 0.0) -> bytes | None:
        """Return the reply if it is complete within `wait_s`. Raises ChildProcessError after a failure."""
        if self._failure is not None:
            if self._group.has_ended.wait(wait_s) or monotonic() > self._exit_deadline_s:
                raise self.build_error(self._failure or self._describe_exit())
            return None
        while self._poller.poll(1000 * wait_s):
            if not (block := os.read(self._replies, _READ_BYTES)):
                self._begin_failure("")
                return None
            self._received += block
            if len(self._received) > MAX_REPLY_BYTES:
                raise self.build_error(f"its reply is longer than {MAX_REPLY_BYTES:,} bytes")
            if b"\n" in block:
                return self._take_reply()
            wait_s = 0.0
        if self.is_busy:
            self.busy_s = monotonic() - self.sent_s
            if self.busy_s > self._timeout_s:
                self._group.child.send_signal(self._traceback_signal)
                self._begin_failure(f"step() did not return within its deadline of {self._timeout_s:g} s")
        return None

    def wait_for_reply(self) -> bytes:
        """Return the reply. The waits are short, so that a cancelled set-up thread stops promptly."""
        while (line := self.poll_reply(_POLL_PERIOD_S)) is None:
            if self._failure is not None:
                self._group.has_ended.wait(_EXIT_TIMEOUT_S)
        return line

    def _take_reply(self) -> bytes:
        line, _, surplus = self._received.partition(b"\n")
        if surplus or not self.is_busy:
            raise self.build_error("it wrote more than one line in reply to a request")
        self.is_busy, self._received = False, b""
        return line

    def _begin_failure(self, reason: str) -> None:
        """An empty `reason` stands for the exit status, which is not known yet."""
        self.is_busy, self._failure = True, reason
        self._exit_deadline_s = monotonic() + _POLLED_EXIT_TIMEOUT_S

    def _describe_exit(self) -> str:
        status = self._group.child.returncode
        if status is None:
            return f"the process closed ${REPLIES_VARIABLE}"
        if status >= 0:
            return f"the process exited with status {status}"
        name = signal.Signals(-status).name if -status in signal.Signals else f"signal {-status}"
        return f"the process was killed by {name} ({signal.strsignal(-status)})"

    def build_error(self, reason: str, traceback: str = "") -> ChildProcessError:
        """Return an error whose cause is `traceback`, or else the end of what the child printed."""
        error = ChildProcessError(reason)
        if text := traceback or self._group.output_tail.decode(errors="replace"):
            error.__cause__ = ChildOutput(f"\n{text.rstrip()}")
        return error
