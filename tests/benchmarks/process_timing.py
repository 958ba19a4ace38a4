"""The time and memory of `sild` as a whole process."""

import os
import subprocess
import sys
import time

from tests.support.commands import SILD


def measure_command(arguments, directory=None, is_server=False):
    """CPU time includes the workers'. A server is stopped at its first line of output.

    A child's peak memory starts from its parent's, so it is valid only while this process is small.
    """
    start_s = time.perf_counter()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*SILD, *arguments.split()], cwd=directory, text=True, **pipes) as process:
        output = process.stdout.readline() if is_server else process.stdout.read()
        wall_s = time.perf_counter() - start_s
        if is_server:
            process.terminate()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, f"{arguments}: {output}"
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"cpu_s": usage.ru_utime + usage.ru_stime, "wall_s": wall_s, "peak_mb": peak_mb}


def time_command(label, arguments, directory):
    figures = measure_command(arguments, directory)
    print(
        f"{label:<52}", "{wall_s:6.2f} s  CPU {cpu_s:6.2f} s  {peak_mb:5.0f} MB".format(**figures), flush=True
    )
    return figures
