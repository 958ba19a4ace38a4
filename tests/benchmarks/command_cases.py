"""The cases of the benchmark `commands`. Each part writes its inputs in the working directory."""

import signal
from collections.abc import Callable
from functools import partial
from itertools import product
from math import sin
from pathlib import Path
from typing import NamedTuple

import polars as pl

import sild
from sild import budget
from sild.daemon.child import spawn_daemon
from sild.report.build import report
from sild.tables.writer import write_table
from tests.support.daemons import PortPair, start_emulator
from tests.support.flight_logs import build_synthetic_log
from tests.support.simulated_flights import TYPES, simulate_network


class Case(NamedTuple):
    label: str
    arguments: str
    call: Callable[[], object] | None
    is_server: bool = False  # its start-up is timed


def write_csv(path, header, rows):
    Path(path).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def stop_process(_):
    signal.raise_signal(signal.SIGTERM)


def list_setup_cases(is_large):
    if is_large:
        return
    yield "--help", "--help", None
    yield "plan --help", "plan --help", None
    yield "setup flightgear", "setup flightgear --dir fg", lambda: sild.install_flightgear_files("fg")
    yield "setup systemd", "setup systemd --dir units", lambda: sild.install_unit(directory="units")
    yield "plugin new", "plugin new mine", lambda: sild.create_plugin("mine")
    yield "plugin check", "plugin check plugins/mine.py", lambda: sild.check_plugin("plugins/mine.py")
    ports = PortPair()
    emulate = partial(sild.emulate, "xplane", listen=ports.simulator_flags[1], send=ports.simulator_flags[3])
    arguments = f"emulate xplane --duration 1 {' '.join(ports.simulator_flags)}"
    yield "emulate: 1 s in real time", arguments, lambda: emulate(duration=1)
    with start_emulator("xplane", ports):
        diagnose = partial(sild.diagnose_simulator, listen=ports.daemon_flags[1], send=ports.daemon_flags[3])
        while not diagnose(duration=1)["ok"]:  # until the emulator has started
            pass
        arguments = f"doctor --duration 2 {' '.join(ports.daemon_flags)}"
        yield "doctor: 2 s in real time", arguments, lambda: diagnose(duration=2)
    yield "release", "release --sim jsbsim", lambda: sild.release_controls("jsbsim")


def list_daemon_cases(is_large):
    if is_large:
        return
    serve_panel = partial(sild.serve_panel, listen="127.0.0.1:0", on_ready=stop_process)
    with spawn_daemon("--log-dir", "runs") as (client, _):
        socket = f"--socket {client.path}"
        yield "ctl status", f"ctl status {socket}", client.status
        yield "ctl set", f"ctl set heading 100 {socket}", lambda: client.set(heading_deg=100)
        yield "watch --once", f"watch --once {socket}", lambda: (client.status(), client.events())
        yield (
            "panel: start-up",
            f"panel --listen 127.0.0.1:0 {socket}",
            lambda: serve_panel(client.path),
            True,
        )
    yield "run: start-up", "run", lambda: sild.run_daemon(sild.load_config(), stop_process), True
    yield "demo: 12 s in real time", "demo", sild.run_demo


def list_planning_cases(is_large):
    waypoint_count, span_deg, station_count = (200, 50.0, 600) if is_large else (2, 4.0, 2)
    fractions = [index / (waypoint_count - 1) for index in range(waypoint_count)]
    write_csv(
        "route.csv",
        "lat,lon,altitude_ft",
        ((45.0 + sin(9.0 * part), span_deg * part, "") for part in fractions),
    )
    stations = [(40.0 + index % 10, span_deg * (index // 10) / 59) for index in range(station_count)]
    write_csv(
        "weather.csv",
        "lat,lon,altitude_ft,wind_from_deg,wind_kt",
        (
            (lat, lon, altitude_ft, 250 + lon, altitude_ft / 600 + 10 * sin(lat + lon / 5) ** 2)
            for (lat, lon), altitude_ft in product(stations, range(0, 45_000, 5000))
        ),
    )
    size = f"{waypoint_count} waypoints, {9 * station_count:,} winds"
    plan = partial(sild.plan, "route.csv", weather="weather.csv")
    arguments = "plan route.csv --weather weather.csv"
    yield f"plan: {size}", f"{arguments} --out plan.json", lambda: plan(out="plan.json")
    duration_s = round(0.97 * sild.load_plan("plan.json").trajectory.duration_s)
    yield (
        f"plan --flight-time: {size}",
        f"{arguments} --flight-time {duration_s}",
        lambda: plan(flight_time=duration_s),
    )
    minutes = 60 if is_large else 1
    fly = partial(sild.fly, plan="plan.json", tick_hz=10, duration=60 * minutes)
    arguments = f"fly --plan plan.json --tick-hz 10 --duration {minutes}min"
    yield f"fly --plan: {waypoint_count} waypoints, {minutes} min at 10 Hz", arguments, fly
    yield (
        f"report: plan of {size}",
        "report plan.json --out p.html",
        lambda: report("plan.json", out="p.html"),
    )
    if not is_large:
        yield "plan EHAM LEMD", "plan EHAM LEMD", lambda: sild.plan("EHAM", "LEMD")
        predict_route = partial(budget.predict_route, "b738", origin="AMS", destination="MAD")
        yield "budget route b738 AMS MAD", "budget route b738 AMS MAD", predict_route
    count = 2000 if is_large else 10
    rows = ((500 + 3000 * index / count, 12_000 + 37 * index % 5000) for index in range(count))
    write_csv("routes.csv", "distance_km,payload_kg", rows)
    yield (
        f"budget predict b738: {count:,} routes",
        "budget predict b738 routes.csv",
        lambda: budget.predict("b738", "routes.csv"),
    )


def list_flight_cases(is_large):
    minutes = 100 if is_large else 1
    size, options = f"{minutes} min at 20 Hz", {"tick_hz": 20, "duration": 60 * minutes, "out": "run"}
    yield (
        f"fly --out: {size}",
        f"fly --tick-hz 20 --duration {60 * minutes} --out run",
        lambda: sild.fly(**options),
    )
    yield f"replay: {size}", "replay run --check", lambda: sild.replay_run("run")
    yield f"report: {size}", "report run --out run.html", lambda: report("run", out="run.html")
    yield (
        f"logs --telemetry: {size}",
        "logs run --telemetry --no-follow",
        lambda: list(sild.follow_logs("run", "telemetry")),
    )
    for name in ("run.csv", "run.mat"):
        yield f"export {name}: {size}", f"export run --out {name}", partial(sild.export_run, "run", name)


def list_scenario_cases(is_large):
    minutes, run_count = (40, 10) if is_large else (1, 2)
    text = f'duration = "{minutes}min"\n'
    for minute in range(minutes):
        text += f'[[events]]\nat = "{minute}min"\nset = {{ heading_deg = {90 + minute} }}\n'
        text += f'[[checks]]\nsignal = "ias_kt"\nfrom = "{minute}min"\nmin = 200\n'
    Path("turns.toml").write_text(text)
    yield (
        f"scenario: {minutes} min, events and checks",
        "scenario turns.toml",
        lambda: sild.scenario("turns.toml"),
    )
    yield (
        f"scenario --runs {run_count}: 4 min",
        f"scenario engine-failure --runs {run_count}",
        lambda: sild.scenario("engine-failure", runs=run_count),
    )


def list_log_cases(is_large):
    """The usual log is a flight of three hours at 1 Hz."""
    count = 60 if is_large else 1
    flight = build_synthetic_log(step_s=1)
    log = pl.concat(flight.with_columns(pl.col("time_s") + 3600 * index) for index in range(count))
    log.write_csv("log.csv")
    size = f"{log.height:,} rows of a log"
    yield f"fit: {size}", "fit log.csv --out model.json", lambda: sild.fit("log.csv", "model.json")
    yield (
        f"predict: {size}",
        "predict model.json log.csv --out rows.csv",
        lambda: sild.predict("model.json", "log.csv", "rows.csv"),
    )


def list_aircraft_cases(is_large):
    if is_large:
        return
    yield "linearize --no-margins", "linearize --no-margins", lambda: sild.linearize(margins=False)
    yield "linearize", "linearize", sild.linearize
    yield (
        "aircraft import c172p",
        "aircraft import c172p --out c172p",
        lambda: sild.import_aircraft("c172p", out="c172p"),
    )
    yield "identify", "identify --out identified", lambda: sild.identify(out="identified")


def list_tuning_cases(is_large):
    scale = 10 if is_large else 1
    Path("spec.toml").write_text(
        f"flights = {40 * scale}\nduration_s = 60\n[ranges]\naltitude_ft = [30000, 36000]\n"
        "weight_lb = [110000, 150000]\nspeed_kt = [200, 300]\nwind_kt = [0, 80]\n[[schedule]]\n"
        f"altitude_ft = [30000, 36000]\nweight_lb = {[110_000 + 4000 * step for step in range(scale)]}\n"
        "wind_kt = [40]\nwind_angle_deg = [0, 45, 90, 135, 180]\n"
    )
    model, schedule = "tuned/model.json", "tuned/schedule.json"
    yield (
        f"campaign: {40 * scale} flights",
        "campaign spec.toml --out tuned",
        lambda: sild.run_campaign("spec.toml", "tuned"),
    )
    yield f"fit: {40 * scale} flights", f"fit tuned --out {model}", lambda: sild.fit("tuned", model)
    yield (
        f"optimize: {10 * scale} conditions",
        f"optimize {model} --out {schedule}",
        lambda: sild.optimize(model, schedule),
    )
    verify = partial(
        sild.verify, schedule, "tuned/verify.json", conditions=str(2 * scale), seeds=1, duration_s=120
    )
    options = f"--conditions {2 * scale} --seeds 1 --duration 120 --out tuned/verify.json"
    yield f"verify: {2 * scale} conditions of 120 s", f"verify {schedule} {options}", verify
    yield (
        f"report: tuning of {10 * scale} conditions",
        "report tuned --out t.html",
        lambda: report("tuned", out="t.html"),
    )
    if not is_large:
        yield "tune tiny", "tune tiny --out tiny", lambda: sild.tune("tiny", "tiny")


def list_schedule_cases(is_large):
    weights_lb = range(110_000, 160_000, 500 if is_large else 50_000)
    rows = [
        (*condition, 0, 0.05, 0.001, 0)
        for condition in product(range(30_000, 40_000, 1000), weights_lb, range(0, 100, 10))
    ]
    write_csv("gains.csv", "altitude_ft,weight_lb,wind_kt,wind_angle_deg,kp,ki,kd", rows)
    for verb, arguments, call in (
        ("import", "gains.csv --out gains.json", lambda: sild.import_schedule("gains.csv", "gains.json")),
        ("check", "gains.json", lambda: sild.check_schedule("gains.json")),
        ("show", "gains.json", lambda: sild.show_schedule("gains.json")),
        ("export", "gains.json --out copy.csv", lambda: sild.export_schedule("gains.json", "copy.csv")),
    ):
        yield f"schedule {verb}: {len(rows):,} entries", f"schedule {verb} {arguments}", call


def list_law_cases(is_large):
    count = 10 if is_large else 1
    setting, options = (
        sild.Setting.of(route="paper-even", tick_hz=10),
        "--route paper-even --tick-hz 10",
    )
    yield (
        f"compare: 2 laws, {count} runs",
        f"compare --laws atc-nn-pid,lookahead --runs {count} {options}",
        lambda: sild.compare("atc-nn-pid,lookahead", setting, runs=count),
    )
    tune_law = partial(
        sild.tune_law,
        "pid",
        sild.Setting.of(duration=60, tick_hz=10, turbulence="light"),
        runs=1,
        learners=4,
        rounds=count,
    )
    options = f"--duration 60 --tick-hz 10 --turbulence light --runs 1 --learners 4 --rounds {count}"
    yield f"plugin tune: {count} rounds", f"plugin tune pid {options}", tune_law


def list_budget_cases(is_large):
    scale = 10 if is_large else 1
    simulate_network(3000 * scale, 20 * scale, types=tuple(TYPES)).write_csv("flights.csv")
    read_flights = partial(budget.read_flights, "flights.csv")
    for verb, arguments, call in (
        ("fit", "flights.csv --out model.json", lambda: budget.fit(read_flights()).save(Path("model.json"))),
        (
            "predict",
            "model.json flights.csv --out budget.csv",
            lambda: write_table(budget.predict("model.json", "flights.csv").table, Path("budget.csv")),
        ),
        (
            "route",
            "model.json JFK LAX --aircraft B763",
            partial(budget.predict_route, "model.json", origin="JFK", destination="LAX", aircraft="B763"),
        ),
        ("explain", "model.json", lambda: budget.explain(budget.load("model.json"))),
        (
            "evaluate",
            "flights.csv --models global --folds 2",
            lambda: budget.evaluate(read_flights(), ["global"], folds=2),
        ),
    ):
        yield f"budget {verb}: {3000 * scale:,} flights", f"budget {verb} {arguments}", call


PARTS = {name.split("_")[1]: part for name, part in dict(globals()).items() if name.startswith("list_")}
