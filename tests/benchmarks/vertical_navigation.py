"""Plans and constraints flown on embedded JSBSim at 5 Hz. About five minutes of CPU for all three parts.

python -m tests.benchmarks.vertical_navigation [plans] [times] [constraints]
"""

import sys
from random import Random

import sild
from sild.flight.units import Speed
from tests.support.whole_flights import WholeFlight, build_jet, build_straight_route

TRIPS = [
    ("EHAM", "LFPG", {"weight": "58t", "cost_index": 0}),
    ("LEMD", "LPPT", {"weight": "70t", "cost_index": 100, "isa_deviation": 15}),
    ("KDEN", "KSFO", {"weight": "74t", "cost_index": 30, "weather": build_jet(260, 130)}),
    ("EGLL", "LIRF", {"weight": "68t", "cost_index": 15, "weather": build_jet(310, 130)}),
    ("WSSS", "VOMM", {"weight": "77t", "cost_index": 50, "isa_deviation": 10}),
]


def fly_plans():
    for origin, destination, options in TRIPS:
        plan = sild.plan(origin, destination, **options).flight_plan
        flight = WholeFlight(plan).fly_to_end()
        result, trajectory = flight.get_result(), plan.trajectory
        fuel_error_pct = 100 * (result.fuel_lb / trajectory.fuel_lb - 1)
        print(
            f"{plan.route.name}, {result.distance_nm:.0f} nm: fuel {fuel_error_pct:+.2f}%, "
            f"time {result.duration_s - trajectory.duration_s:+.1f} s, "
            f"remade {len(flight.find_events('use_profile'))} times, warnings {flight.list_warnings()}"
        )


def fly_required_times():
    """The wind differs from the forecast by 20 kt: everywhere, only aloft, or from mid-cruise on."""
    required_s = round(sild.plan("EHAM", "LSZH", weight="66t", cost_index=25).enroute_time_s)
    plan = sild.plan("EHAM", "LSZH", weight="66t", flight_time=required_s).flight_plan
    for name, from_deg in (("headwind", 150), ("tailwind", 330)):
        flights = {
            "everywhere": WholeFlight(plan, wind=f"{from_deg}/20"),
            "aloft": WholeFlight(plan, weather=build_jet(from_deg, 20)),
            "in turbulence": WholeFlight(plan, wind=f"{from_deg}/20", turbulence="light"),
            "from mid-cruise": WholeFlight(plan).fly(0.45 * required_s),
        }
        for wind_kt in range(1, 21):
            flights["from mid-cruise"].fly(3).sim.set_wind(from_deg, wind_kt)
        for extent, flight in flights.items():
            error_s = flight.fly_to_end().get_result().duration_s - required_s
            remade_count = len(flight.find_events("use_profile"))
            print(f"{name} {extent}: {error_s:+.1f} s, remade {remade_count} times, {flight.list_warnings()}")


def generate_arrival(random):
    """A descent from cruise through three constraints, at 200 to 300 ft/nm."""
    altitude_ft, distance_nm = 1000.0 * random.randint(25, 35), 20
    points = [(0, {"altitude_ft": altitude_ft})]
    for level_ft, speed_kt in (
        (random.randint(14, 20), 270),
        (random.randint(8, 11), 240),
        (random.randint(3, 5), 215),
    ):
        distance_nm += round((altitude_ft - 1000 * level_ft) / random.uniform(200, 300)) + 6
        altitude_ft = 1000.0 * level_ft
        points.append((distance_nm, {"altitude_ft": altitude_ft, "speed": Speed("kt", speed_kt)}))
    return build_straight_route(*points, course_deg=random.uniform(0, 360))


def fly_constraints():
    altitude_errors_ft, speed_errors_kt, warnings = [], [], []
    for seed in range(12):
        random = Random(seed)
        route, weather = generate_arrival(random), build_jet(random.uniform(0, 360), random.uniform(0, 100))
        flight = WholeFlight(route, weather=weather, weight=random.randint(115_000, 145_000)).fly_to_end()
        warnings += flight.list_warnings()
        for waypoint in route.waypoints[1:]:
            state = flight.find_state_abeam(waypoint)
            altitude_errors_ft.append(abs(state.altitude_ft - waypoint.altitude_ft))
            speed_errors_kt.append(abs(state.ias_kt - waypoint.speed.value))
    print(
        f"{len(altitude_errors_ft)} constraints, wind not forecast: "
        f"errors up to {max(altitude_errors_ft):.0f} ft "
        f"and {max(speed_errors_kt):.1f} kt, warnings {warnings}"
    )


if __name__ == "__main__":
    parts = {"plans": fly_plans, "times": fly_required_times, "constraints": fly_constraints}
    for name in sys.argv[1:] or parts:
        parts[name]()
