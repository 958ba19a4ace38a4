"""Handing a tuned schedule to a running daemon."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sild.client import Client
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft


def check_daemon(socket: str | Path | None, aircraft: Aircraft, controllers: Sequence[str]) -> None:
    """Raise SildError before any flight if the daemon is absent, or could not fly the result."""
    with Client(socket) as client:
        flown_aircraft, laws = client.status()["aircraft"], client.laws()
    if flown_aircraft != aircraft.name:
        raise InputError(
            f"the daemon flies {flown_aircraft!r}, and the campaign {aircraft.name!r}; omit --load"
        )
    for name in controllers:
        if not any(
            name.removeprefix(f"{kind}:") in laws[kind] for kind in ("controllers", "speed", "heading")
        ):
            raise InputError(f"the daemon has no controller {name!r}; start it with the same --plugins")


def load_into_daemon(socket: str | Path | None, schedule: Path, controllers: Sequence[str]) -> dict[str, Any]:
    """Select `controllers` and load `schedule`. Return the `schedule` field of the daemon's status."""
    try:
        with Client(socket) as client:
            for name in controllers:
                client.use(name)
            client.reload(schedule)
            loaded: dict[str, Any] = client.status()["schedule"]
    except SildError as error:
        raise SildError(
            f"{schedule} is written, but was not loaded: {error}. The same command loads it"
        ) from None
    return loaded
