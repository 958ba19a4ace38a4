"""Follows each tutorial literally, and compares the output with what the page shows.

| Block | What the test does |
|---|---|
| `sh` | Runs it. `sild run` and `sild emulate` keep running, as in their own terminals |
| `text` | Requires its lines in the output of the last command |
| `diff`, or any block after "Save this as `NAME`" | Edits or writes that file |
| Under `<!-- output of: run -->` or `<!-- input to: emulate -->` | Reads or types in that terminal |
| Under `<!-- after stopping: run -->` | First presses Ctrl-C in that terminal |
"""

import re
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from tests.docs.pages import TUTORIALS, get_page_name, read_blocks
from tests.docs.workspace import open_workspace
from tests.support.commands import find_free_udp_port

_TIMEOUT_S = 60.0


def normalize_line(line):
    """Mask the numbers, which vary with the machine, and the spacing, which varies with the numbers."""
    return " ".join(re.sub(r"[-+]?\d+([.,]\d+)*(e[-+]\d+)?", "#", line).split())


def find_missing_lines(expected_text, output):
    """Return the lines of `expected_text` that match no line of `output`. `...` matches any text."""
    actual_lines = [normalize_line(line) for line in output.splitlines()]
    missing_lines = []
    for line in filter(str.strip, expected_text.splitlines()):
        pattern = ".*".join(re.escape(normalize_line(part)) for part in line.split("..."))
        if not any(re.fullmatch(pattern, actual_line) for actual_line in actual_lines):
            missing_lines.append(line)
    return missing_lines


def apply_diff(text, diff):
    lines = diff.splitlines(keepends=True)
    old_text = "".join(line[1:] for line in lines if not line.startswith("+"))
    new_text = "".join(line[1:] for line in lines if not line.startswith("-"))
    assert text.count(old_text) == 1, f"the file does not have these lines once:\n{old_text}\n{text}"
    return text.replace(old_text, new_text)


class Terminal:
    """A command that runs until Ctrl-C."""

    def __init__(self, command, workspace):
        self.output_path = workspace.directory / f"{command[1]}.terminal"
        self.cleared_size = 0
        with self.output_path.open("w") as output:
            self.process = subprocess.Popen(
                command,
                cwd=workspace.directory,
                env=workspace.environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )

    def clear_output(self):
        self.cleared_size = self.output_path.stat().st_size

    def read_output(self):
        """Return what the command has printed since `clear_output`."""
        return self.output_path.read_bytes()[self.cleared_size :].decode(errors="replace")

    def write_input(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def close(self):
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(_TIMEOUT_S)
        finally:
            self.process.kill()
            self.process.stdin.close()


class TutorialRunner:
    """Runs a tutorial's blocks. The daemon and the emulator use free loopback ports."""

    def __init__(self, workspace, cleanup):
        self.workspace, self.cleanup = workspace, cleanup
        self.terminals = {}
        self.output = ""
        daemon_address, emulator_address = (f"127.0.0.1:{find_free_udp_port()}" for _ in range(2))
        workspace.environment.update(SILD_LISTEN=daemon_address, SILD_SEND=emulator_address)
        self.emulator_flags = ["--listen", emulator_address, "--send", daemon_address]

    def run_block(self, block):
        if block.directive != "output of":
            for terminal in self.terminals.values():
                terminal.clear_output()
        if block.directive == "after stopping":
            self.terminals[block.argument].close()
        if block.directive == "input to":
            self.terminals[block.argument].write_input(block.text)
        elif block.directive == "output of":
            wait_for_output(block.text, self.terminals[block.argument].read_output)
        elif block.language == "diff":
            path = self.workspace.directory / block.file_name
            path.write_text(apply_diff(path.read_text(), block.text))
        elif block.file_name:  # fails if the tutorial has not created the file's directory
            (self.workspace.directory / block.file_name).write_text(block.text)
        elif block.language == "text":
            assert not find_missing_lines(block.text, self.output), self.output
        elif block.is_executed:
            self.run_shell(block.text)

    def run_shell(self, text):
        assert not re.search("--listen|--send", text), "the test chooses the ports"
        match command := shlex.split(text, comments=True):
            case ["sild", "emulate", *_]:
                self.open_terminal([*command, *self.emulator_flags])
            case ["sild", "run", *_]:
                self.open_terminal(command)
            case _:
                self.output = self.workspace.run_shell(text)

    def open_terminal(self, command):
        self.terminals[command[1]] = self.cleanup.enter_context(closing(Terminal(command, self.workspace)))


def wait_for_output(expected_text, read_output):
    deadline_s = time.monotonic() + _TIMEOUT_S
    while missing_lines := find_missing_lines(expected_text, read_output()):
        assert time.monotonic() < deadline_s, f"{missing_lines} are not in:\n{read_output()}"
        time.sleep(0.1)


@pytest.mark.parametrize("page", TUTORIALS, ids=get_page_name)
def test_the_tutorial_works_as_written(page, tmp_path):
    with open_workspace(tmp_path) as workspace, ExitStack() as cleanup:
        runner = TutorialRunner(workspace, cleanup)
        for block in read_blocks(page):
            runner.run_block(block)


def test_shown_output_may_differ_only_in_numbers_spacing_and_omissions():
    output = "fuel_lb   1,016.5\nverdict   failed\nWrote /home/pilot/cessna, with report.html.\n"
    expected_text = "fuel_lb -17\n...\nverdict ok\nWrote .../cessna, with report.html.\nWrote\n"
    assert find_missing_lines(expected_text, output) == ["verdict ok", "Wrote"]
