"""Run a campaign into an output directory, resuming from its journal after an interruption."""

import fcntl
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO, Protocol

import orjson
from pydantic import BaseModel

from sild.errors import InputError, SildError
from sild.files import attach_path_to_errors
from sild.flight.aircraft import Aircraft, get_aircraft_reference, load_aircraft
from sild.studies.campaign.definition import Case, Definition, load_definition
from sild.studies.campaign.embedded import Row, fly_case
from sild.studies.campaign.layout import HEADER_FILE, JOURNAL_FILE, SWEEPS_FILE, TABLE_FILE
from sild.studies.campaign.parameter_space import ParameterSpace, build_parameter_space
from sild.studies.campaign.sweep_file import save_sweeps
from sild.studies.campaign.throttle_sweeps import fly_throttle_sweeps
from sild.studies.campaign.trace_metrics import MEASURES
from sild.studies.results import build_result, load_result, save_result
from sild.workers import ALL_CORES, Progress, Workers

# The optional profile fields of 0.1.0, which its digests include even at their defaults. Never add to these.
_ALWAYS_HASHED_FIELDS = frozenset(
    {
        *("loops", "jsbsim_model", "flightgear_properties"),
        *("speed_kp", "speed_ki", "speed_kd", "speed_ramp_kt_per_s"),
        *("climb_fpm_per_ft", "pitch_deg_per_path_deg", "pitch_dps_per_path_deg"),
        *("elevator_per_deg", "elevator_per_deg_s", "elevator_per_dps"),
        *("heading_time_constant_s", "roll_rate_dps"),
        *("aileron_per_deg", "aileron_per_deg_s", "aileron_per_dps", "rudder_per_dps"),
    }
)
_RELEASED_B738_DIGEST = "1b9ee1a7b3cd"  # of the 737-800 that 0.1.0 shipped
STATUSES = ("flown", "infeasible", "failed")


class Simulator(Protocol):
    """An external simulator that flies cases one at a time."""

    @property
    def name(self) -> str: ...

    def fly(
        self, definition: Definition, aircraft: Aircraft, cases: Sequence[Case], space: ParameterSpace | None
    ) -> Generator[Row]: ...


def run_campaign(
    spec: str | Path,
    out: str | Path,
    *,
    controllers: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    parameters: Sequence[str] = (),
    workers: Workers = ALL_CORES,
    live: Simulator | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Fly the cases of `spec`, a shipped definition's name or a file, and return the count of each status.

    The table of flights is written to TABLE_FILE in the directory `out`. It varies the stock PID's gains, or
    the `parameters` (by default all) of `controllers`, written like `scales[0]=1,9` and `lqr:gain=2`.
    """
    start_time_s = perf_counter()
    out = Path(out)
    definition = load_definition(spec)
    aircraft = load_aircraft(definition.aircraft)
    if live and workers != ALL_CORES:
        raise InputError("a live simulator flies one case at a time; omit --workers and --scheduler")
    header = build_result(
        "campaign",
        sim=live.name if live else "jsbsim",
        aircraft=get_aircraft_reference(aircraft),
        aircraft_digest=_compute_aircraft_digest(aircraft),
        definition=definition.dump_settings(),
    )
    if space := build_parameter_space(aircraft, controllers, plugins, parameters):
        header["parameter_space"] = space.model_dump(mode="json")
    cases = space.generate_cases(definition, aircraft) if space else definition.generate_cases(aircraft)
    if live and any(case.isa_deviation_c for case in cases):
        raise InputError(
            "a live campaign cannot set the temperature; remove isa_deviation_c, and any in weather"
        )
    if definition.weather:
        header["weather_digest"] = sha256(Path(definition.weather).read_bytes()).hexdigest()[:12]
    columns = [
        *cases[0].to_row(),
        "status",
        *(("duration_s", *space.measures) if space else MEASURES),
        "reason",
    ]
    is_same_aircraft = _prepare_output_directory(out, header)
    fly: Callable[..., Generator[Row]] = live.fly if live else partial(_fly_embedded, workers)
    with (out / JOURNAL_FILE).open("a+b") as journal:
        _lock_journal(journal, out)
        rows = _read_journal(journal, out)
        pending_cases = [case for case in cases if case.case not in rows]
        if pending_cases and not is_same_aircraft:
            _write_flight_table([rows[number] for number in sorted(rows)], columns, out / TABLE_FILE)
            raise InputError(
                f"the campaign in {out} began on the 737-800 of sild 0.1.0, which was recalibrated; "
                f"use its {len(rows):,} flights with `sild fit {out}`, or fly it in a new --out directory"
            )
        if pending_cases:
            with closing(fly(definition, aircraft, pending_cases, space)) as flights:
                for row in flights:
                    _append_to_journal(out, orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
                    rows[row["case"]] = row
                    if progress:
                        progress(len(rows), len(cases))
        if pending_cases or not (out / TABLE_FILE).exists():
            if is_same_aircraft and not (live or space or (out / SWEEPS_FILE).exists()):
                save_sweeps(
                    out / SWEEPS_FILE,
                    fly_throttle_sweeps(aircraft, definition.ranges.altitude_ft, definition.ranges.weight_lb),
                )
            _write_flight_table([rows[case.case] for case in cases], columns, out / TABLE_FILE)
    counts = Counter(row["status"] for row in rows.values())
    return build_result(
        "campaign",
        sim=header["sim"],
        table=out / TABLE_FILE,
        **(space.controllers.model_dump(include={"plugins"}) if space else {}),
        cases=len(cases),
        **{status: counts[status] for status in STATUSES},
        resumed=len(cases) - len(pending_cases),
        flight_time_s=sum(rows[case.case].get("duration_s", 0.0) for case in pending_cases),
        wall_time_s=perf_counter() - start_time_s,
    )


def _fly_embedded(
    workers: Workers,
    definition: Definition,
    aircraft: Aircraft,
    cases: Sequence[Case],
    space: ParameterSpace | None,
) -> Generator[Row]:
    settings = definition.model_dump(include={"duration_s", "tick_hz", "fuel_lb"})
    fly = partial(fly_case, aircraft=get_aircraft_reference(aircraft), space=space, **settings)
    with closing(workers.as_completed(fly, cases)) as results:
        for _, row in results:
            yield row


def _compute_aircraft_digest(aircraft: Aircraft) -> str:
    """Hash the profile and the JSBSim model, so that one table never mixes two versions of an aircraft."""
    digest = sha256(
        aircraft.model_dump_json(
            exclude={**_find_unhashed_fields(aircraft), "directory": True, "planning": True}
        ).encode()
    )
    for pattern in (f"{aircraft.jsbsim_model}.xml", "Engines/*.xml", "Systems/*.xml"):
        for path in sorted(aircraft.directory.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _find_unhashed_fields(model: BaseModel) -> dict[str, Any]:
    """Return pydantic's `exclude` argument for the fields added after 0.1.0 that are at their defaults."""
    excluded: dict[str, Any] = {}
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if name not in _ALWAYS_HASHED_FIELDS and value == field.get_default(call_default_factory=True):
            excluded[name] = True
        elif isinstance(value, BaseModel):
            excluded[name] = _find_unhashed_fields(value)
    return excluded


def _prepare_output_directory(out: Path, header: dict[str, Any]) -> bool:
    """Write `header` to a new campaign directory, or check that an existing one has the same header.

    Return False for a campaign on 0.1.0's 737-800, which can be read but not continued.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"out {out} is a file; specify a directory")
    if (out / HEADER_FILE).exists():
        stored_header = load_result(out / HEADER_FILE, "campaign")
        changed_keys = [
            name for name in (*header, "parameter_space") if stored_header.get(name) != header.get(name)
        ]
        if (
            changed_keys == ["aircraft_digest"]
            and stored_header.get("aircraft_digest") == _RELEASED_B738_DIGEST
        ):
            return False
        if changed_keys:
            setting = (
                changed_keys[0]
                .removesuffix("_digest")
                .replace("parameter_space", "controller, code or parameter range")
            )
            raise InputError(f"{out} has a campaign with a different {setting}; use a new --out directory")
    elif existing_files := [
        name for name in (JOURNAL_FILE, TABLE_FILE, SWEEPS_FILE) if (out / name).exists()
    ]:
        raise InputError(
            f"{out / existing_files[0]} is not from a campaign and would be overwritten; "
            "use a new --out directory"
        )
    else:
        save_result(out / HEADER_FILE, header)
    return True


def _lock_journal(journal: BinaryIO, out: Path) -> None:
    try:
        fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise SildError(
            f"another campaign is writing to {out}; wait for it, or use another --out directory"
        ) from None


def _append_to_journal(out: Path, content: bytes) -> None:
    path = out / JOURNAL_FILE
    with attach_path_to_errors(path), path.open("ab") as journal:
        journal.write(content)


def _read_journal(journal: BinaryIO, out: Path) -> dict[int, Row]:
    """Return the completed rows by case number. A truncated line is skipped, so its case is flown again."""
    journal.seek(0)
    rows = {}
    line = b"\n"
    for line in journal:
        try:
            row = orjson.loads(line)
            rows[row["case"]] = row
        except orjson.JSONDecodeError, KeyError, TypeError:
            continue
    if not line.endswith(b"\n"):
        _append_to_journal(out, b"\n")
    return rows


def _write_flight_table(rows: list[Row], columns: list[str], path: Path) -> None:
    import polars as pl

    from sild.tables.writer import write_table

    dtypes = dict.fromkeys(("case", "seed"), pl.Int64) | dict.fromkeys(
        ("turbulence", "status", "reason"), pl.String
    )
    schema = {name: dtypes.get(name, pl.Float64) for name in columns}
    if not any(row.get("isa_deviation_c") for row in rows):
        del schema["isa_deviation_c"]
    write_table(pl.DataFrame(rows, schema=schema), path)
