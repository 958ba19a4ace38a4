"""The file that stores a campaign's throttle sweeps."""

from pathlib import Path

import orjson
from pydantic import TypeAdapter, ValidationError

from sild.errors import build_validation_error
from sild.files import read_bytes, write_atomically
from sild.performance.model import OperatingPoint
from sild.performance.samples import Sample

_MAX_FILE_BYTES = 4 << 20
_STORED_SAMPLES = TypeAdapter(list[tuple[OperatingPoint, float, float, float]])


def save_sweeps(path: Path, samples: list[Sample]) -> None:
    """Write a JSON row for each sample: its operating point, flow, throttle and duration."""
    write_atomically(path, orjson.dumps([(tuple(sample.point), *sample[1:4]) for sample in samples]))


def load_sweeps(path: Path) -> list[Sample]:
    """Return the samples of `path`, or none if it is absent, as it is after a live campaign."""
    if not path.exists():
        return []
    try:
        rows = _STORED_SAMPLES.validate_json(read_bytes(path, "throttle sweeps", _MAX_FILE_BYTES))
    except ValidationError as error:
        raise build_validation_error(f"throttle sweeps {path}", error) from None
    return [sample for row in rows if (sample := Sample(*row)).is_valid()]
