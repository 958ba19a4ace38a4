"""Bounded reading and atomic writing of users' small files."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from sild.errors import InputError

MAX_TOML_BYTES = 1 << 20
MAX_NESTING = 32

_SIGNATURE_BYTES = 16
_BLOCK_CHARACTERS = 1 << 20
# The usual causes of a syntax error in TOML or JSON. The first that matches the line is reported.
_SYNTAX_REMEDIES = {
    "remove the code fence": r"^\s*```",
    "replace the typographic quotes with straight ones": r"[“”„‘’]",
    "retype its non-ASCII space or dash": r"[\xa0\u2000-\u200b\u202f\u3000\ufeff−–—]",
    "write a path with forward slashes": r'"[^"]*\\[^"]*"',
    "write a number like 1234.5, with no comma": r"=\s*[-+]?\d+,\d",
    "write true and false in lower case": r"=\s*(?:True|False|TRUE|FALSE)\b",
    'put quotes around text, like "4min" or "FL300"': r"=\s*(?!true|false)[\d.]*\s?[A-Za-z/]",
}
_MAX_QUOTED_CHARACTERS = 80

# tomllib's time and memory are quadratic in a dotted key's length, so this is checked before parsing.
_DEEP_KEY_PATTERN = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


class BinaryFormat(Enum):
    """Formats that are mistaken for UTF-8 text. Each has a signature, a description and a remedy."""

    ZIP = rb"PK\x03\x04", "an Excel workbook or another ZIP archive", "save or extract it as text"
    PARQUET = rb"PAR1[\0-\x1f]", "a Parquet file", "export it as CSV"
    XLS = rb"\xd0\xcf\x11\xe0", "an .xls workbook or an encrypted one", "save it as CSV UTF-8"
    COMPRESSED = rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "compressed", "decompress it"
    GRIB = rb"GRIB.{0,4}[\0-\x02]", "a GRIB file", "export it as CSV, for example with xarray"
    NETCDF = (
        rb"CDF[\x01\x02\x05]|\x89HDF",
        "a NetCDF or HDF5 file",
        "export it as CSV, for example with xarray",
    )
    RTF = rb"\{\\rtf", "rich text", "save it as plain text"
    UTF_16 = rb"\xff\xfe|\xfe\xff|\0?(?:[^\0]\0){4}", "UTF-16 or UTF-32 text", "save it as UTF-8"

    def __init__(self, signature: bytes, description: str, remedy: str) -> None:
        self.signature, self.description, self.remedy = signature, description, remedy


def check_file(path: Path, label: str, max_bytes: int) -> None:
    """Require a regular file of at most `max_bytes`: a pipe or a device could block, or be unbounded.

    `label` names the file's role in error messages.
    """
    if not path.exists():
        raise InputError(f"{label} {path}: no such file; check the path")
    if not path.is_file():
        kind = "a directory" if path.is_dir() else "a pipe, socket or device"
        raise InputError(f"{label} {path} is {kind}; name a regular file")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{label} {path} is larger than the limit of {max_bytes / 2**20:,g} MiB")


def read_bytes(path: Path | str, label: str, max_bytes: int, byte_count: int = -1) -> bytes:
    """Read a regular file of at most `max_bytes`, or only its first `byte_count`."""
    try:
        check_file(Path(path), label, max_bytes)
        with Path(path).open("rb") as file:
            return file.read(byte_count)
    except OSError as error:
        raise InputError(f"{label} {path}: {error.strerror}") from None


def detect_binary_format(path: Path | str, label: str, max_bytes: int) -> BinaryFormat | None:
    """Return the file's format if its signature shows that it is not UTF-8 text."""
    head = read_bytes(path, label, max_bytes, _SIGNATURE_BYTES)
    return next((kind for kind in BinaryFormat if re.match(kind.signature, head, re.DOTALL)), None)


def read_text(path: Path | str, label: str, max_bytes: int, encoding: str | None = None) -> str:
    """Read text with any line ending, by default as UTF-8."""
    if (binary_format := detect_binary_format(path, label, max_bytes)) and not encoding:
        raise InputError(f"{label} {path} is {binary_format.description}; {binary_format.remedy}")
    try:
        with Path(path).open("rb") as binary, TextIOWrapper(binary, encoding or "utf-8-sig") as file:
            text = ""
            try:
                # CPython extends `text` in place. One read or a join would hold the GIL for over a tick.
                while block := file.read(_BLOCK_CHARACTERS):
                    text += block
            except UnicodeDecodeError as error:
                offset = binary.tell() - len(error.object) + error.start
                raise InputError(
                    f"{label} {path} is not {encoding or 'UTF-8'} text (byte {offset}); save it as UTF-8"
                ) from None
            return text
    except LookupError:
        raise InputError(f"encoding {encoding!r} is unknown: use one like utf-8 or latin-1") from None
    except OSError as error:
        raise InputError(f"{label} {path}: {error.strerror}") from None


def _describe_syntax_error(error: tomllib.TOMLDecodeError | orjson.JSONDecodeError) -> str:
    """Return the parser's message, the text around the error, and a remedy if the cause is a usual one."""
    half_width = _MAX_QUOTED_CHARACTERS // 2
    before = error.doc[max(error.pos - half_width, 0) : error.pos].rpartition("\n")[2]
    excerpt = before + error.doc[error.pos : error.pos + half_width].partition("\n")[0]
    remedies = [remedy for remedy, pattern in _SYNTAX_REMEDIES.items() if re.search(pattern, excerpt)]
    return "; ".join([f"{error}, in {excerpt!r}" if excerpt else str(error), *remedies[:1]])


def build_nesting_error(source: str) -> InputError:
    """Build the error for input that is nested too deeply."""
    return InputError(f"{source} is nested deeper than the limit of {MAX_NESTING} levels")


def check_nesting(parsed: Any, source: str) -> None:
    """Reject parsed dicts and lists that are nested more than `MAX_NESTING` levels deep."""
    containers = [parsed]
    for _ in range(MAX_NESTING):
        children = (
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        )
        containers = [child for child in children if isinstance(child, dict | list)]
    if containers:
        raise build_nesting_error(source)


def read_toml(path: Path | str, label: str) -> dict[str, Any]:
    """Parse a TOML file within the size and nesting limits."""
    text, source = read_text(path, label, MAX_TOML_BYTES), f"{label} {path}"
    if _DEEP_KEY_PATTERN.search(text):
        raise build_nesting_error(source)
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {_describe_syntax_error(error)}") from None
    except ValueError as error:  # an integer of thousands of digits
        raise InputError(f"{source} is not valid TOML: {error}") from None
    except RecursionError:
        raise build_nesting_error(source) from None
    check_nesting(fields, source)
    return fields


def parse_json(text: str, source: str) -> Any:
    """Parse a JSON object or array within the nesting limit."""
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{source} is not valid JSON: {_describe_syntax_error(error)}") from None
    if not isinstance(parsed, dict | list):
        raise InputError(f"{source} must be a JSON object, not {parsed!r:.40}")
    check_nesting(parsed, source)
    return parsed


def resolve_user_or_shipped(name_or_path: Path | str, shipped_directory: Path, suffix: str) -> Path:
    """Resolve a bare name in `shipped_directory`, unless the working directory has a file of that name."""
    path = Path(name_or_path)
    shipped_path = shipped_directory / f"{path.name}{suffix}"
    is_bare_name = len(path.parts) == 1
    return shipped_path if is_bare_name and not path.is_file() and shipped_path.is_file() else path


@contextmanager
def attach_path_to_errors(path: Path | str) -> Iterator[None]:
    """Set the `filename` of an OSError that has none, such as one from `write`, `flush` or `fsync`."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def open_atomically(path: Path | str) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` on success, so that readers never see a partial write."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with attach_path_to_errors(path), temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        if error.filename != str(temporary_path):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):  # a failed cleanup must not replace the original error
            temporary_path.unlink()


def write_atomically(path: Path | str, content: bytes) -> None:
    """Replace `path` with `content` atomically."""
    with open_atomically(path) as file:
        file.write(content)
