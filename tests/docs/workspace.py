"""A reader's directory and private home, in which the blocks of one page run."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sild.cli.main import build_parser
from sild.control.schedule import Schedule


class Workspace(NamedTuple):
    directory: Path
    environment: dict[str, str]

    def run_command(self, *command):
        """Require exit status 0, and return stdout and stderr as a terminal shows them."""
        process = subprocess.run(
            command,
            cwd=self.directory,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert process.returncode == 0, f"{command[-1]}\n{process.stdout}"
        return process.stdout

    def run_shell(self, text):
        return self.run_command("bash", "-euo", "pipefail", "-c", text)

    def write_file(self, name, text):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


@contextmanager
def open_workspace(directory):
    with tempfile.TemporaryDirectory() as home:  # short, since the path of a socket has a length limit
        environment = {
            **os.environ,
            **{f"XDG_{kind}": home for kind in ("RUNTIME_DIR", "CONFIG_HOME", "STATE_HOME")},
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "LOKY_MAX_CPU_COUNT": "1",  # no worker processes, which would each repeat the imports
        }
        yield Workspace(directory, environment)


def validate_block(block):
    """Check a block that is not executed: parse its TOML, its schedule or its `sild` commands."""
    if block.language == "toml":
        assert tomllib.loads(block.text)
    elif block.language == "json":
        assert Schedule(block.text, "the example").describe()["entries"]
    elif block.language == "sh":
        for line in re.findall(r"^sild (.*)", block.text, re.M):
            build_parser().parse_args(shlex.split(line, comments=True), exit_on_error=False)
