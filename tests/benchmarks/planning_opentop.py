"""The planner against opentop 2.7: CPU time, and the fuel of both profiles flown on our 737-800.

Install opentop in its own virtual environment, and set OPENTOP_PYTHON to that interpreter. Its profile runs
from the ground to the ground, so it is cut to the plan's first and last altitudes, and its cruise is
lengthened by what was cut. It is flown from the plan's start, as altitude and speed targets by distance.
"""

import json
import os
import resource
import subprocess
import sys
from time import process_time

import numpy as np

import sild
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.condition import Condition
from sild.flight.geodesy import compute_span
from sild.flight.units import KG_PER_LB, M_PER_NM, Speed
from sild.runtime.requests import SetTargets
from sild.studies.simulation.flight import Flight
from tests.support.commands import SILD
from tests.support.planning import load_b738

TRIPS = (("EHAM", "LEMD"), ("EGLL", "EDDF"), ("EHAM", "LGAV"))
TICK_HZ = 5
LOOKAHEAD_S = 10.0  # the lag of the altitude loop
SOLVER = """
import json, sys, time, opentop
started_s = time.process_time()
frame = opentop.CompleteFlight("B738", *sys.argv[1:], m0=0.85).trajectory(objective="fuel")
columns = {name: frame[name].tolist() for name in ("latitude", "longitude", "altitude", "mach", "mass")}
print(json.dumps(columns | {"solve_s": time.process_time() - started_s}))
"""


def run_command(command):
    """Return the standard output, and the CPU time of the process and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cut_profile(profile, track):
    """Return opentop's distances, altitudes and Mach numbers, between the ends of `track`."""
    positions = list(zip(profile["latitude"], profile["longitude"], strict=True))
    distances_nm = np.array(
        [compute_span(positions[0], position).length_m / M_PER_NM for position in positions]
    )
    altitudes_ft, top = np.array(profile["altitude"]), int(np.argmax(profile["altitude"]))
    start_nm = np.interp(track.start_altitude_ft, altitudes_ft[:3], distances_nm[:3])
    end_nm = np.interp(track.end_altitude_ft, altitudes_ft[:-4:-1], distances_nm[:-4:-1])
    is_level = altitudes_ft > altitudes_ft[top] - 1500
    first_nm, last_nm = distances_nm[is_level][[0, -1]]
    shifts_nm = np.interp(distances_nm, [first_nm, last_nm], [-start_nm, track.length_nm - end_nm])
    return distances_nm + shifts_nm, altitudes_ft, profile["mach"]


def fly_profile(profile, plan):
    """Return the fuel, time and altitude at the plan's distance, on its mean course."""
    track, start = plan.track, plan.start
    distances_nm, altitudes_ft, machs = cut_profile(profile, track)
    course_deg, (lat_deg, lon_deg) = track.compute_course_deg(0.0, track.length_nm), track.get_position(0.0)
    condition = Condition(
        start.altitude_ft,
        start.weight_lb,
        start.ias_kt,
        course_deg,
        lat_deg=lat_deg,
        lon_deg=lon_deg,
        fuel_lb=plan.fuel_lb,
    )
    flight = Flight(load_b738()[0], condition, tick_hz=TICK_HZ, has_monitors=False)

    def has_arrived(*_):
        return flight.fuel.distance_nm >= track.length_nm

    while not has_arrived():
        ahead_nm = flight.fuel.distance_nm + flight.state.ground_speed_kt * LOOKAHEAD_S / 3600
        altitude_ft = max(float(np.interp(ahead_nm, distances_nm, altitudes_ft)), 1000.0)
        ias_kt = ias_from_mach(
            float(np.interp(ahead_nm, distances_nm, machs)), compute_pressure_ratio(altitude_ft)
        )
        flight.apply_request(SetTargets(Speed("kt", ias_kt), altitude_ft=altitude_ft, is_flight_level=True))
        flight.fly(1.0, has_arrived)
    return flight.fuel.used_lb, flight.fuel.duration_s, flight.state.altitude_ft


def compare_trip(python, airports):
    output, their_command_s = run_command([python, "-I", "-c", SOLVER, *airports])
    profile = json.loads(output.splitlines()[-1])
    weight_lb = profile["mass"][0] / KG_PER_LB
    _, command_s = run_command([*SILD, "plan", *airports, "--weight", str(weight_lb)])
    started_s = process_time()  # each call loads the model again, so its tables are cold
    plan = sild.plan(*airports, weight=weight_lb).flight_plan
    plan_s = process_time() - started_s
    ours = sild.fly(plan=plan, tick_hz=TICK_HZ)
    their_lb, their_s, their_end_ft = fly_profile(profile, plan)
    print(
        f"{'-'.join(airports)}, {plan.track.length_nm:.0f} nm:\n"
        f"  sild.plan {plan_s:.3f} s, opentop's solve {profile['solve_s']:.1f} s: "
        f"{profile['solve_s'] / plan_s:.0f} times\n"
        f"  command {command_s:.2f} s, opentop's {their_command_s:.1f} s: "
        f"{their_command_s / command_s:.0f} times\n"
        f"  flown {ours.fuel_lb:.0f} lb in {ours.duration_s:.0f} s; opentop's profile {their_lb:.0f} lb in "
        f"{their_s:.0f} s, ending {their_end_ft - plan.track.end_altitude_ft:+.0f} ft off: "
        f"{100 * (ours.fuel_lb / their_lb - 1):+.2f}%",
        flush=True,
    )


if __name__ == "__main__":
    if not (interpreter := os.environ.get("OPENTOP_PYTHON")):
        sys.exit("set OPENTOP_PYTHON to the interpreter of an environment that has opentop")
    sild.plan(*TRIPS[0])  # imports
    for trip in TRIPS:
        compare_trip(interpreter, trip)
