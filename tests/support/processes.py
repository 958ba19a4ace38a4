"""Programs that tests need, and the processes that they start."""

import os
import shutil

import psutil
import pytest

from tests.support.daemons import wait_until


def require_program(name):
    """Skip the test if `name` is absent. CI must have it."""
    if not shutil.which(name):
        assert not os.environ.get("CI"), f"{name} is missing"
        pytest.skip(f"{name} is absent")


def is_running(pid):
    """A zombie has ended: a container may have no init process to reap it."""
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_exit(*pids):
    wait_until(lambda: not any(map(is_running, pids)), timeout_s=20)
