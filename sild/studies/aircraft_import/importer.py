"""`sild aircraft import` and `sild.import_aircraft`."""

import pickle
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sild.errors import InputError, SildError
from sild.flight.aircraft import PROFILE_FILE, Aircraft, load_aircraft
from sild.flight.condition import Condition
from sild.studies.aircraft_import import worker
from sild.studies.aircraft_import.flight_card import ManeuverResult
from sild.studies.aircraft_import.limits import ESTIMATE_METHODS
from sild.studies.aircraft_import.model_files import CopiedModel, EngineType, copy_model, find_model_file
from sild.studies.identification.profile_files import check_output_directory, format_profile
from sild.studies.linearization.margins import Margins

DEFAULT_TIMEOUT_S = 180.0
_MAX_TIMEOUT_S = 86_400.0


@dataclass(frozen=True)
class ImportResult:
    """`estimates` maps each limit that is not read from the model to the method that estimated it.

    `margins` has each loop's worst over `design_conditions`, with no delay and with 60 ms.
    """

    aircraft: Aircraft
    engine_type: EngineType
    model_changes: list[str]
    estimates: dict[str, str]
    design_conditions: list[Condition]
    margins: dict[str, Margins]
    flight_card: list[ManeuverResult]


def import_aircraft(
    source: str | Path, *, out: str | Path, timeout_s: float = DEFAULT_TIMEOUT_S
) -> ImportResult:
    """Write the aircraft directory `out` from a JSBSim model: a bundled one's name, a directory or a file.

    Raises InputError with the cause if the model cannot be flown, and then writes no aircraft.
    """
    if not 0 < timeout_s <= _MAX_TIMEOUT_S:
        raise InputError(f"timeout {timeout_s:g} s must be above 0 and at most {_MAX_TIMEOUT_S:,.0f}")
    model_file, output_directory = find_model_file(source), check_output_directory(out)
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".sild-import-", dir=output_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "aircraft")
        staging_directory.mkdir()
        try:
            model = copy_model(model_file, staging_directory)
            tuned = _tune_in_subprocess(model, staging_directory, timeout_s)
        except InputError as error:
            cause = str(error).replace(f"{staging_directory}/", "")
            raise InputError(f"cannot import {model_file.stem}: {cause}") from None
        comments = ["Written by `sild aircraft import`. Changes to the model:"]
        comments += [f"- {change}" for change in model.changes]
        profile = format_profile(tuned.aircraft, comments, ESTIMATE_METHODS)
        (staging_directory / PROFILE_FILE).write_text(profile, encoding="utf-8")
        output_directory.mkdir(exist_ok=True)
        # The profile moves last, so that an interrupted import is never taken for an aircraft.
        for path in sorted(staging_directory.iterdir(), key=lambda path: path.name == PROFILE_FILE):
            path.move_into(output_directory)
    return ImportResult(
        load_aircraft(output_directory),
        model.engine_type,
        model.changes,
        dict(ESTIMATE_METHODS),
        tuned.design_conditions,
        tuned.margins,
        tuned.flight_card,
    )


def _tune_in_subprocess(model: CopiedModel, directory: Path, timeout_s: float) -> worker.TunedAircraft:
    exchange_file = directory.with_name("exchange.pickle")
    exchange_file.write_bytes(pickle.dumps((model, directory, timeout_s)))
    code = f"import sys, {worker.__name__} as worker; worker.serve_request(sys.argv[1])"
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-c", code, exchange_file],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
        )
    except subprocess.TimeoutExpired:
        raise InputError(
            f"JSBSim did not finish in {timeout_s:g} s; the model hangs, or needs a longer --timeout"
        ) from None
    last_line = process.stderr.strip().rpartition("\n")[2].strip()[:400]
    if process.returncode < 0:
        reason = signal.strsignal(-process.returncode)
        raise InputError(f"the model crashes JSBSim ({reason}); check its XML. {last_line}".strip())
    if process.returncode:
        raise SildError(f"the import of {model.name} failed with status {process.returncode}: {last_line}")
    result: worker.TunedAircraft | InputError = pickle.loads(exchange_file.read_bytes())
    if isinstance(result, InputError):
        raise result
    return result
