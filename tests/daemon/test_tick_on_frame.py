from unittest.mock import Mock

import numpy as np
import pytest

from sild.daemon.config import load_config
from sild.daemon.frame_trigger import MAX_TICKS_PER_S, FrameTrigger
from sild.daemon.links import open_link
from sild.daemon.ticker import DeadlineSchedule
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.record.reader import Run
from sild.record.replay import replay_run
from sild.runtime.requests import FollowRoute
from tests.support.emulator_threads import start_emulator_thread, start_engaged_daemon


def test_a_frame_postpones_the_timer_by_one_period():
    schedule = DeadlineSchedule(50, 0.0)
    for frame_s in np.arange(1, 100) / 60:
        schedule.restart(frame_s)
        assert schedule.begin_tick(frame_s) == 0
        schedule.end_tick(0.0, idle=False)
        assert schedule.deadline_s == pytest.approx(frame_s + 0.02)
    assert schedule.missed == 0


def test_a_flood_suspends_the_trigger_until_the_end_of_its_second():
    event_loop, tick = Mock(**{"time.return_value": 7.0}), Mock()
    FrameTrigger(event_loop, 3, tick)
    on_readable = event_loop.add_reader.call_args.args[1]
    while not event_loop.remove_reader.called:
        on_readable()
    assert tick.call_count == MAX_TICKS_PER_S
    resume_s, resume = event_loop.call_at.call_args.args
    resume()
    assert (resume_s, event_loop.add_reader.call_count) == (8.0, 2)


def test_embedded_jsbsim_refuses_it():
    with pytest.raises(InputError, match="tick_on_frame is for xplane and flightgear"):
        open_link(load_config(tick_on_frame=True), load_aircraft(), None, FollowRoute(None))


def test_frames_step_the_loop_and_the_timer_keeps_the_failsafes(tmp_path):
    with (
        start_emulator_thread("xplane12", fps=30) as sim,
        start_engaged_daemon(tmp_path, sim, "--tick-on-frame", "--tick-hz", 5) as daemon,
    ):
        daemon.fly_for(1)
        sim.port.send = lambda *_: None
        daemon.wait_for_status(lambda status: status["link"] == "lost")
    assert np.median(np.diff(Run(daemon.run_dir).read_samples().columns["time_s"])) < 0.1  # a period is 0.2
    result = replay_run(Run(daemon.run_dir))
    assert result.ticks_compared > 20 and result.ticks_differing == 0
