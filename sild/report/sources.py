"""Recognizes the sources of a report, and loads those that are result files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from sild.control.schedule import FORMAT as SCHEDULE_FORMAT
from sild.errors import InputError
from sild.files import read_text
from sild.record import layout
from sild.record.reader import contains_runs
from sild.studies.linearization.result_files import read_embedded_json

_MAX_SOURCE_BYTES = 128 << 20
_MAX_RESULT_FILES = 20  # in one directory
_MAX_FORMAT = 1
FAMILIES = {
    **dict.fromkeys(("fit", "optimize", "schedule", "verify", "tune"), "tuning"),
    **dict.fromkeys(("budget-model", "budget-explanation", "budget-evaluation"), "budget"),
    "identify": "identification",
    "linearize": "linearization",
    "compare": "comparison",
    "compare-paper": "comparison on the paper's missions",
}
SOURCE_HINT = (
    "specify a run, a tuning's directory or files, a comparison, a linearization, a plan or a budget"
)

ResultsByKind = dict[str, tuple[Path, dict[str, Any]]]


def is_run(source: Path) -> bool:
    """Return whether `source` is a run, one of its files, or a directory of runs."""
    if source.is_file():
        return source.name == layout.HEADER_FILE or source.suffix in (".mcap", ".jsonl")
    return contains_runs(source)


def load_results(sources: Sequence[Path]) -> ResultsByKind:
    """Load the result files among `sources`, and those in its directories."""
    loaded: ResultsByKind = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"{source}: no such file or directory; {SOURCE_HINT}")
        paths = sorted(source.glob("*.json")) if source.is_dir() else [source]
        if len(paths) > _MAX_RESULT_FILES:
            raise InputError(f"{source} contains {len(paths):,} JSON files; specify the ones to report")
        results = [(path, result) for path in paths if (result := _read_result(path))]
        # An identification's report already covers the schedule beside it.
        results = [entry for entry in results if entry[1]["kind"] == "identify"] or results
        if not results:
            raise InputError(f"{source} contains nothing that sild can report; {SOURCE_HINT}")
        for path, result in results:
            first_path, _ = loaded.setdefault(result["kind"], (path, result))
            if not first_path.samefile(path):
                raise InputError(
                    f"{first_path} and {path} are both {result['kind']} results; specify only one of them"
                )
    return loaded


def _read_result(path: Path) -> dict[str, Any] | None:
    try:
        is_mat_file = path.suffix.lower() == ".mat"
        result = orjson.loads(
            read_embedded_json(path) if is_mat_file else read_text(path, "source", _MAX_SOURCE_BYTES)
        )
    except orjson.JSONDecodeError:
        return None
    if not isinstance(result, dict) or not isinstance(result.get("format"), int):
        return None
    if str(result.setdefault("kind", "schedule" if "entries" in result else None)) not in FAMILIES:
        return None
    max_format = SCHEDULE_FORMAT if result["kind"] == "schedule" else _MAX_FORMAT
    if result["format"] > max_format:
        raise InputError(
            f"{path} has format {result['format']}; sild reads up to {max_format}, so upgrade it"
        )
    return result
