import signal
from contextlib import closing

import pytest

from tests.sims.flightgear.link_driver import CRUISE, EmulatedDriver, RealDriver
from tests.support.daemons import start_daemon
from tests.support.flightgear import start_flightgear


@pytest.fixture(scope="session")
def flightgear_process(tmp_path_factory):
    """One FlightGear for all tests of the 737. Between tests it is stopped, so that it uses no CPU."""
    directory = tmp_path_factory.mktemp("a pilot's files")
    start = ["--altitude", "FL310", "--weight", "68t", "--speed", "285", "--heading", "350"]
    with start_flightgear(directory, *start) as flightgear:
        with closing(RealDriver(flightgear)) as driver:
            flightgear.initial_states = driver.state, driver.run_sim_time(2)
        yield flightgear


@pytest.fixture
def start_condition():
    """Parametrize this name to start the real FlightGear elsewhere."""
    return CRUISE


@pytest.fixture
def flightgear(flightgear_process, start_condition):
    """The real FlightGear trimmed at `start_condition`, with sild's port free."""
    if flightgear_process.process.poll() is not None:  # a crash fails only the test in which it occurred
        flightgear_process.start()
    flightgear_process.signal_fgfs(signal.SIGCONT)
    with closing(RealDriver(flightgear_process)) as driver:
        flightgear_process.run_action("restore_defaults")
        driver.run_wall_time(0.05)
        driver.reposition_aircraft(start_condition)
    yield flightgear_process
    flightgear_process.signal_fgfs(signal.SIGSTOP)


@pytest.fixture
def driver(request):
    """A link to the emulator, or to the real FlightGear with the parameter "real"."""
    is_real = getattr(request, "param", None) == "real"
    with closing(
        RealDriver(request.getfixturevalue("flightgear")) if is_real else EmulatedDriver()
    ) as driver:
        driver.receive_state()
        yield driver


@pytest.fixture
def daemon(flightgear, tmp_path):
    """`sild run`, observing the real FlightGear, with the plugins in `tmp_path / "plugins"`."""
    (tmp_path / "plugins").mkdir()
    options = "--sim", "flightgear", *flightgear.addresses, "--plugins", tmp_path / "plugins"
    with start_daemon(tmp_path, *options) as daemon:
        assert daemon.wait_for_status(lambda status: status["link"] == "live")["mode"] == "observing"
        yield daemon
