"""`sild panel` as a child process."""

import subprocess
from contextlib import contextmanager

from tests.support.commands import SILD


@contextmanager
def start_panel(*arguments):
    """Run `sild ARGUMENTS`, yield the URL on its first line, and require a clean exit on SIGTERM."""
    command = [*SILD, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
            _, stderr = process.communicate(timeout=60)
        assert (process.returncode, stderr) == (0, "")
