"""A scenario's result as JUnit XML, which CI systems display."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sild.files import write_atomically

SIGNATURE = b'<testsuites name="sild"'

_ILLEGAL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(result: Mapping[str, Any], path: Path) -> None:
    """Each check is a test case. So is the flight itself, if it failed or there is no check."""
    cases = [(check["name"], check["message"], check["failed_seeds"]) for check in result["checks"]]
    failed_flights = [failure for failure in result["failures"] if failure["errors"]]
    if failed_flights or not cases:
        message = failed_flights[0]["errors"][0] if failed_flights else None
        cases.append(("flight", message, [failure["seed"] for failure in failed_flights]))
    counts = {
        "tests": str(len(cases)),
        "failures": str(sum(bool(seeds) for *_, seeds in cases)),
        "errors": "0",
    }
    root = Element("testsuites", {"name": "sild", **counts})
    suite = SubElement(root, "testsuite", {"name": result["name"], **counts})
    for name, message, seeds in cases:
        case = SubElement(suite, "testcase", classname=result["name"], name=name)
        if seeds:
            failure = SubElement(case, "failure", message=f"seed {seeds[0]}: {message}")
            failure.text = (
                f"{len(seeds)} of {result['runs']} runs failed. Seeds: {', '.join(map(str, seeds))}"
            )
    indent(root)
    text = _ILLEGAL_CHARACTERS.sub("\ufffd", tostring(root, "unicode"))
    write_atomically(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode())
