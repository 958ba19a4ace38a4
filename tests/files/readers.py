"""Each kind of file that users bring: its reader, and a clean sample."""

from pathlib import Path

from sild.control.schedule import load_schedule
from sild.daemon.config import load_config
from sild.flight.aircraft import load_aircraft
from sild.navigation.plan import load_plan
from sild.navigation.route_files import load_route
from sild.navigation.weather_files import load_weather
from sild.paths import SHIPPED_DIRECTORY
from sild.studies.campaign.definition import load_definition
from sild.studies.drha.conditions import load_conditions
from sild.studies.drha.flights import load_dataset
from sild.studies.logs.flight_log import load_flight_log
from sild.studies.logs.mapping import LogMapping, load_log_mapping
from sild.studies.scenarios.definition import load_scenario
from sild.studies.schedule_conversion import import_schedule
from sild.studies.schedules import list_entries

FLIGHTS = "altitude_ft,weight_lb,speed_kt,fuel_lb\n"
GAINS = "altitude_ft,weight_lb,kp,ki,kd\n"
CAMPAIGN = "flights = 20\n[ranges]\naltitude_ft = [30000, 35000]\nweight_lb = 140000\nspeed_kt = 250\n"
WEATHER = "altitude_ft,wind_from_deg,wind_kt\n"
LOG = "time_s,altitude_ft,tas_kt,weight_lb,fuel_flow_pph\n"
PLAN = """{"kind": "plan", "format": 1, "aircraft": "b738", "cost_index": 0,
"start": {"distance_nm": 0, "altitude_ft": 1500, "weight_lb": 130000, "time_s": 0, "ias_kt": 250},
"strategy": {"climb": [280, 0.78], "cruise": [[0, 31000, 0.78]], "descent": [280, 0.78]},
"route": {"name": "A-B", "waypoints": [{"lat_deg": 51, "lon_deg": 0}, {"lat_deg": 49, "lon_deg": 2}]},
"trajectory": [[[0, 1500, 0.4, 130000, 0, 0, 0, 0, "level", "climb"]], 60, 90, []],
"weather": {"version": 1, "profiles": [[0, 0, 0, [[0, 0, 20, 0]]]]}}
"""


def _read_log(path):
    return load_flight_log(Path(path), LogMapping(), needs_flow=True).build_summary()


def _read_schedule(path):
    return list_entries(load_schedule(path))


def _import_schedule(path):
    out = Path(path).with_name("imported.json")
    import_schedule(path, str(out), force=True)
    return _read_schedule(out)


def _read_waypoints(path):
    return load_route(path).waypoints


KINDS = {
    "sild.toml": (load_config, 'sim = "xplane"\ntick_hz = 20\n[start]\nweight = "65t"\n'),
    "profile.toml": (
        load_aircraft,
        (SHIPPED_DIRECTORY / "config/aircraft/b738/profile.toml").read_text("utf-8"),
    ),
    "campaign.toml": (load_definition, CAMPAIGN),
    "schedule.json": (
        _read_schedule,
        '{"format": 1, "aircraft": "b738", "entries": [\n{"altitude_ft": 34000, "weight_lb": 140000, '
        '"wind_kt": 0, "wind_angle_deg": 0, "kp": 0.1, "ki": 0, "kd": 0}\n]}\n',
    ),
    "gains.csv": (_import_schedule, GAINS + "34000,140000,0.1,0,0\n"),
    "conditions.csv": (load_conditions, "altitude_ft,weight_lb\n34000,140000\n"),
    "flights.csv": (
        lambda path: load_dataset([path], 100.0).flights["fuel_lb"].tolist(),
        FLIGHTS + "34000,140000,250,150.5\n" * 16,
    ),
    "weather.csv": (load_weather, WEATHER + "9000,270,20.5\n30000,250,80\n"),
    "scenario.toml": (
        load_scenario,
        'duration = "1min"\n[[events]]\nat = 5\nset = { mach = 0.7 }\n'
        '[[checks]]\nsignal = "mach"\nmax = 0.8\n',
    ),
    "log.csv": (_read_log, LOG + "".join(f"{time_s},30000,440,140000,5000.5\n" for time_s in range(4))),
    "mapping.toml": (load_log_mapping, '[columns]\naltitude_ft = { column = "Höhe", unit = "m" }\n'),
    "plan.json": (lambda path: load_plan(path).to_dict(), PLAN),
    "route.csv": (_read_waypoints, "lat,lon,altitude_ft\n1,2,9000\n2,3,9000\n"),
    "route.fms": (_read_waypoints, "I\n3 version\n1\n1\n11 A 9000 1 2\n11 B 9000 2 3\n"),
    "route.xml": (
        _read_waypoints,
        "<a><route>\n<wp><lat>1</lat><lon>2</lon></wp>\n<wp><lat>2</lat><lon>3</lon></wp>\n</route></a>\n",
    ),
}
