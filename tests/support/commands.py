"""Run a `sild` command in its own process."""

import gc
import json
import multiprocessing
import os
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sild.cli.main import main

SILD = [sys.executable, "-m", "sild"]
_TIMEOUT_S = 600

# Imports are most of a short command's time. None of these may import polars, which starts threads.
_FORK_SERVER = multiprocessing.get_context("forkserver")
_FORK_SERVER.set_forkserver_preload(
    [
        __name__,
        "cyclopts",
        "matplotlib.figure",
        "rich.table",
        "sild.daemon.config",
        "sild.record.replay",
        "sild.studies.simulation.fly",
        "sklearn.ensemble",
    ]
)


def _run_main(arguments, cwd, environment, niceness, stream_paths):
    gc.freeze()  # a collection would copy every inherited page
    for descriptor, path in enumerate(stream_paths):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    os.setpriority(os.PRIO_PROCESS, 0, niceness)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["sild", *arguments]
    main()


def _run_forked(arguments, cwd=".", env=os.environ):
    with TemporaryDirectory() as directory:
        paths = [Path(directory, name) for name in ("stdin", "stdout", "stderr")]
        niceness = os.getpriority(os.PRIO_PROCESS, 0)
        process = _FORK_SERVER.Process(target=_run_main, args=(arguments, cwd, dict(env), niceness, paths))
        process.start()
        try:
            process.join(_TIMEOUT_S)
            assert process.exitcode is not None, f"{arguments} did not end in {_TIMEOUT_S} s"
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, paths[1:]))


def run_sild(*arguments, status=0, new_interpreter=False, **options):
    """Run the command, and require the exit `status` and no traceback but a plugin's own.

    In a test, the process is a fork of a server that has the large libraries loaded. In a benchmark, with
    `new_interpreter`, or with `options` of `subprocess.run` but `cwd` and `env`, it is a new interpreter.
    """
    arguments = list(map(str, arguments))
    if new_interpreter or options.keys() - {"cwd", "env"} or "PYTEST_CURRENT_TEST" not in os.environ:
        process = subprocess.run(
            [*SILD, *arguments], capture_output=True, text=True, timeout=_TIMEOUT_S, **options
        )
    else:
        process = _run_forked(arguments, **options)
    assert process.returncode == status, process.stdout + process.stderr
    assert process.stderr.count("Traceback") <= process.stderr.count("sild: law_failed"), process.stderr
    return process


def run_sild_json(*arguments, **options):
    return json.loads(run_sild(*arguments, "--json", **options).stdout)


def find_free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
