"""A linearization as a MAT-file, which MATLAB and Octave load, or as JSON."""

import io
import json
import re
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from sild.errors import InputError
from sild.files import read_bytes
from sild.record.outputs import check_output
from sild.studies.results import save_bytes, save_result

_MAX_MAT_BYTES = 4 << 20
# The header's free text has no date, so that the same result gives the same file.
_MAT_HEADER = b"MATLAB 5.0 MAT-file, written by sild linearize".ljust(116)
_EMBEDDED_JSON = re.compile(rb'\{"kind":"linearize".*')


def check_result_path(path: Path, force: bool) -> None:
    """Raise InputError, before any flight, if `path` is of no use as the output."""
    if path.suffix.lower() not in (".mat", ".json"):
        raise InputError(f"cannot write {path}: end its name with .mat or .json")
    if not path.is_file():
        check_output(path, (), force)


def save_linearization(path: Path, result: dict[str, Any], force: bool) -> None:
    """Write `result`. Replacing a different file requires `force`."""
    if path.suffix.lower() == ".mat":
        save_bytes(path, _encode_mat_file(result), force)
    else:
        save_result(path, result, force)


def _encode_mat_file(result: dict[str, Any]) -> bytes:
    from scipy.io import savemat  # slow to import, and every report imports this module

    def restore_infinities(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: inf if value is None else value for name, value in fields.items()}

    a, b = np.array(result["a"]), np.array(result["b"])
    mode_rows = [tuple(restore_infinities(mode).values()) for mode in result["modes"]]
    variables = {
        **{name: result[name] for name in ("format", "aircraft", "condition", "trim")},
        "A": a,
        "B": b,
        "C": np.eye(len(a)),
        "D": np.zeros_like(b),
        "a": a,
        "b": b,
        **{name: np.array(result[name], object) for name in ("states", "inputs")},
        "modes": np.array(mode_rows, [(name, object) for name in result["modes"][0]]),
        "margins": {name: restore_infinities(margins) for name, margins in result["margins"].items()},
        "loops": result.get("loops", {}),
        "json": json.dumps(result, separators=(",", ":")) + "\n",  # ASCII, unlike orjson's
    }
    file = io.BytesIO()
    savemat(file, variables)
    return _MAT_HEADER + file.getvalue()[len(_MAT_HEADER) :]


def read_embedded_json(path: Path) -> bytes:
    """Return the variable `json` of a MAT-file that sild wrote, or nothing. No other variable is parsed."""
    match = _EMBEDDED_JSON.search(read_bytes(path, "source", _MAX_MAT_BYTES))
    return match[0] if match else b""
