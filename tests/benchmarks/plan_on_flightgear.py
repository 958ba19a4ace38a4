"""The daemon flies one plan on the real FlightGear, from the climb to the end of the descent.

python -m tests.benchmarks.plan_on_flightgear [--speed-up 4]
"""

import argparse
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sild
from sild.flight.units import Speed
from sild.record.reader import Run
from sild.record.replay import replay_run
from sild.runtime.start import build_route_start, load_route_request
from tests.sims.flightgear.link_driver import RealDriver
from tests.support.daemons import start_daemon
from tests.support.flightgear import start_flightgear
from tests.support.whole_flights import B738, build_straight_route


def follow_flight(daemon):
    """Return the last status on the route."""
    last, phase = None, None
    while (status := daemon.get_status())["route"]:
        assert status["mode"] == "engaged", status["released_because"]
        last, state = status, status["state"]
        if status["route"]["phase"] != phase:
            phase = status["route"]["phase"]
            print(
                f"{phase} from {status['route']['distance_nm']:.0f} nm, {state['altitude_ft']:,.0f} ft",
                flush=True,
            )
        time.sleep(0.1)
    return last


def fly_plan(directory, speed_up):
    constraint = {"altitude_ft": 8000, "speed": Speed("kt", 230)}
    route = build_straight_route(
        (0, {}),
        (85, constraint),
        (110, {}),
        start=(45.0, -30.0),
        start_altitude_ft=1500,
        end_altitude_ft=1500,
    )
    plan = sild.plan(
        route, weight="64t", cost_index=30, level="FL170", out=directory / "plan.json"
    ).flight_plan
    with start_flightgear(directory / "flightgear") as flightgear:
        options = "--sim", "flightgear", *flightgear.addresses
        with closing(RealDriver(flightgear)) as driver:
            driver.reposition_aircraft(build_route_start(B738, None, load_route_request(plan), None))
        with start_daemon(directory, *options) as daemon:
            daemon.wait_for_status(lambda status: status["link"] == "live")
            daemon.run_ctl("route", directory / "plan.json")
            daemon.client.engage()
            flightgear.run_action("speed_up", speed_up)
            first = daemon.wait_for_status(lambda status: status["route"]["arrival_time_s"])
            last = follow_flight(daemon)
            end = daemon.get_status()
            daemon.stop()
    excess_lb = last["route"]["fuel_against_plan_lb"]
    print(
        f"ended at {end['state']['altitude_ft']:,.0f} ft and {end['state']['ias_kt']:.0f} kt; "
        f"fuel {100 * excess_lb / plan.trajectory.fuel_lb:+.2f}% of the plan's, "
        f"time {last['route']['arrival_time_s'] - first['route']['arrival_time_s']:+.1f} s; "
        f"remade {len(daemon.read_events('use_profile'))} times; verdict {end['verdict']}; "
        f"replay: {replay_run(Run(daemon.run_dir)).get_failure() or 'exact'}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--speed-up", type=int, default=4)
    with TemporaryDirectory() as name:
        fly_plan(Path(name), parser.parse_args().speed_up)
