import compileall
import gc
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.browser import start_chromium

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The workers already fill the cores, and idle native threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PYTHONUNBUFFERED", None)  # commands must buffer their output as they do for users

# These start first, so that only short files are left when the workers run out of tests.
_SLOW_DIRECTORIES = ("docs", "studies", "report", "daemon", "budget", "runtime", "sims", "navigation", "cli")
_FLIGHTGEAR_NICENESS = -10


def pytest_configure(config):
    """Hundreds of tests start `sild`. Under PYTHONDONTWRITEBYTECODE each start would compile it again."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "sild", quiet=1)


def _get_start_order(item):
    if item.get_closest_marker("flightgear"):  # one long series, in real time
        return -1
    name = item.nodeid.removeprefix("tests/").partition("/")[0]
    return _SLOW_DIRECTORIES.index(name) if name in _SLOW_DIRECTORIES else len(_SLOW_DIRECTORIES)


def pytest_collection_modifyitems(items):
    """Give each file to one worker, which builds its fixtures once. The manual's pages share none."""
    for item in items:
        if not item.get_closest_marker("xdist_group") and item.path.parent.name != "docs":
            item.add_marker(pytest.mark.xdist_group(str(item.path)))
    items.sort(key=_get_start_order)


def pytest_collection_finish():
    gc.freeze()  # a full collection of every imported module would stall a real-time test


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Where it is permitted, FlightGear and the processes that fly it preempt the other workers."""
    niceness = os.getpriority(os.PRIO_PROCESS, 0)
    if item.get_closest_marker("flightgear"):
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, min(niceness, _FLIGHTGEAR_NICENESS))
    try:
        return (yield)
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, niceness)


@pytest.fixture(autouse=True, scope="session")
def isolated_home(tmp_path_factory):
    """No test reads or writes the user's own configuration, socket or logs."""
    for name in [name for name in os.environ if name.startswith("SILD_")]:
        del os.environ[name]
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp("xdg"))


@pytest.fixture(autouse=True)
def check_default_config(isolated_home):
    """A configuration that one test left in the shared home would change the daemons of later tests."""
    path = Path(os.environ["XDG_CONFIG_HOME"], "sild", "sild.toml")
    yield
    if path.exists():
        path.unlink()
        pytest.fail(f"the test wrote {path}; give it its own XDG_CONFIG_HOME")


@pytest.fixture(scope="session")
def shared_data():
    """Other people's data, kept beside the checkout. CI must have it."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        assert not os.environ.get("CI"), f"{directory} is missing"
        pytest.skip("the outside data is absent")
    return directory


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("profile")) as instance:
        yield instance


@pytest.fixture
def browser(chromium):
    """The shared browser, whose page is closed after each test so that it uses no CPU."""
    chromium.set_viewport(1280, 900)
    yield chromium
    chromium.open("about:blank")
