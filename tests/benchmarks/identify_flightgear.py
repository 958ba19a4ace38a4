"""Identifies real FlightGear's own c172p with no profile, then flies a speed step, a turn and a climb on it.

python -m tests.benchmarks.identify_flightgear [--speed-up 4] [--turbulence light] [--out DIR]
"""

import argparse
from contextlib import closing
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import sild
from sild.control.schedule import load_schedule_or_default
from sild.flight.aircraft import load_aircraft
from sild.flight.units import Speed, wrap_180
from sild.runtime.requests import UseSchedule
from sild.sims.flightgear.link import FlightGearLink
from sild.sims.flightgear.start_condition import TURBULENCE_MAGNITUDES
from sild.sims.udp import format_address
from tests.support.flightgear import start_flightgear
from tests.support.loopback import Harness


def identify_aircraft(flightgear, output_directory, speed_up):
    phases = []

    def follow_phase(phase, time_s):
        if phase not in phases:
            phases.append(phase)
            print(f"{time_s:5.0f} s  {phase}", flush=True)
            # No controller runs while the result is computed, so the flight ends in real time.
            flightgear.run_action(
                "speed_up", 1 if phase.startswith(("returning", "the controls")) else speed_up
            )

    addresses = {"listen": format_address(flightgear.listen), "send": format_address(flightgear.send)}
    return sild.identify(sim="flightgear", out=output_directory, progress=follow_phase, **addresses)


def fly_maneuver(harness, name, duration_s, speed_kt, heading_deg, altitude_ft):
    harness.set_targets(
        speed=Speed("kt", speed_kt), heading_deg=heading_deg, altitude_ft=altitude_ft, is_flight_level=True
    )
    end_s, states, commands = harness.state.time_s + duration_s, [], []
    while harness.state.time_s < end_s:
        states += harness.run(0.02)
        commands += filter(None, [harness.loop.last_commands])
        assert harness.axes, harness.get_fault()
    last = [state for state in states if state.time_s > end_s - 20]
    throttles = [command.throttle for command in commands]
    print(
        f"{name}: errors of {fmean(state.ias_kt - speed_kt for state in last):.1f} kt, "
        f"{fmean(wrap_180(state.heading_deg - heading_deg) for state in last):.1f} deg and "
        f"{fmean(state.altitude_ft - altitude_ft for state in last):.0f} ft; "
        f"throttle {min(throttles):.2f} to {max(throttles):.2f}, "
        f"largest surface command {max(max(map(abs, command[1:4])) for command in commands):.2f}",
        flush=True,
    )


def fly_maneuvers(flightgear, aircraft, speed_up):
    with closing(Harness(FlightGearLink(aircraft, flightgear.listen, flightgear.send), aircraft)) as harness:
        harness.loop.apply_request(UseSchedule(load_schedule_or_default(aircraft)))
        harness.run(0.5)
        assert (fault := harness.engage()) is None, fault
        flightgear.run_action("speed_up", speed_up)
        speed_kt, heading_deg, altitude_ft = (
            aircraft.cruise.speed_kt,
            harness.state.heading_deg,
            harness.state.altitude_ft,
        )
        fly_maneuver(harness, "hold", 40, speed_kt, heading_deg, altitude_ft)
        fly_maneuver(harness, "speed step", 80, speed_kt - 10, heading_deg, altitude_ft)
        fly_maneuver(harness, "turn", 80, speed_kt - 10, heading_deg + 90, altitude_ft)
        fly_maneuver(harness, "climb", 180, speed_kt - 10, heading_deg + 90, altitude_ft + 500)
        print("warnings:", [event["event"] for event in harness.events if event["level"] != "info"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed-up", type=int, default=4)
    parser.add_argument("--turbulence", choices=TURBULENCE_MAGNITUDES, default="light")
    parser.add_argument("--out", type=Path, help="keep the identified aircraft in this directory")
    parser.add_argument("--aircraft", help="fly this earlier result, with no identification")
    options = parser.parse_args()
    setup_options = "--model", "c172p", "--altitude", "4000", "--speed", "95"
    with (
        TemporaryDirectory() as directory,
        start_flightgear(Path(directory, "flightgear"), *setup_options) as flightgear,
    ):
        with closing(FlightGearLink(None, flightgear.listen, flightgear.send)) as link:
            start_s = 8 if options.aircraft else 1  # its start-up script moves the throttle at 5 s
            flightgear.wait_until(lambda: (state := link.receive_state(0.0)) and state.time_s > start_s)
        flightgear.run_action("turbulence", TURBULENCE_MAGNITUDES[options.turbulence])
        aircraft = options.aircraft
        if not aircraft:
            result = identify_aircraft(flightgear, options.out or Path(directory, "c172p"), options.speed_up)
            for key in ("flight_time_s", "stop_reason", "delay_s", "sweep", "margins", "notes", "warnings"):
                print(f"{key}: {result[key]}")
            aircraft = result["directory"]
        fly_maneuvers(flightgear, load_aircraft(aircraft), options.speed_up)


if __name__ == "__main__":
    main()
