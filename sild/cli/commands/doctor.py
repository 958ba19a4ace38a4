from pathlib import Path
from typing import Literal

from sild.cli.output import print_json, print_line
from sild.errors import SildError


def command(
    *,
    config: Path | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] | None = None,
    listen: str | None = None,
    send: str | None = None,
    aircraft: str | None = None,
    xplane_version: Literal[11, 12] | None = None,
    duration: str = "4",
    capture: Path | None = None,
    json: bool = False,
) -> None:
    """Check the link to a simulator, and say how to fix each failure. It moves no control.

    Stop `sild run` first, since both listen on the same port. The exit status is 1 if a check fails.

    Example: sild doctor --sim xplane --capture report.jsonl

    Parameters
    ----------
    config
        The daemon's configuration file.
    sim
        The simulator. By default, the external one that is configured, or else X-Plane.
    listen
        HOST:PORT at which the simulator's data arrives.
    send
        HOST:PORT at which the simulator takes commands.
    aircraft
        A shipped aircraft's name, or the path of a profile.
    xplane_version
        Needed only if X-Plane does not reply to requests.
    duration
        How long to observe, such as 4 or 1min.
    capture
        A new file for the findings and the datagrams, to send with a bug report.
    json
        Print one JSON object.
    """
    from sild.daemon.doctor import diagnose_simulator

    result = diagnose_simulator(
        sim,
        config=config,
        listen=listen,
        send=send,
        aircraft=aircraft,
        xplane_version=xplane_version,
        duration=duration,
        capture=capture,
    )
    findings = result["findings"]
    if json:
        print_json(result)
    else:
        width = max(len(finding["check"]) for finding in findings)
        for check, ok, detail, remedy in map(dict.values, findings):
            print_line(f"{'ok  ' if ok else 'FAIL'}  {check:<{width}}  {detail}")
            if remedy and not ok:
                print_line(f"      {'':<{width}}  to fix: {remedy}")
    if failed_checks := [finding["check"] for finding in findings if not finding["ok"]]:
        raise SildError(f"the link to {result['sim']} failed these checks: {', '.join(failed_checks)}")
