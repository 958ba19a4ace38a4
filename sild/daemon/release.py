"""`sild release`: returns the controls to the pilot, with or without a daemon or a valid configuration."""

from pathlib import Path
from typing import Any

from sild.client import Client
from sild.errors import InputError, SildError
from sild.runtime.watchdog_process import send_repeatedly
from sild.sims.link import Address, ReleaseDatagrams, parse_address
from sild.sims.udp import format_address, resolve_address
from sild.sims.xplane.release_journal import read_journal_entries

_DAEMON_TIMEOUT_S = 0.5


def _release_orphaned_overrides(address: Address | None) -> list[Address]:
    """Clear what killed processes left set, at `address` or everywhere, and return the addresses."""
    entries = [entry for entry in read_journal_entries() if address in (None, entry.release.address)]
    # A running process may since have set the same overrides.
    in_use = {entry.release.address for entry in entries if not entry.is_orphaned}
    orphans = [entry for entry in entries if entry.release.address not in in_use]
    datagrams_by_address: dict[Address, dict[bytes, None]] = {}
    for entry in orphans:
        datagrams_by_address.setdefault(entry.release.address, {}).update(
            dict.fromkeys(entry.release.datagrams)
        )
    for orphan_address, datagrams in datagrams_by_address.items():
        send_repeatedly(orphan_address, list(datagrams))
    for entry in orphans:
        entry.path.unlink(missing_ok=True)
    return list(datagrams_by_address)


def _load_targets(
    config_file: Path | str | None, sim: str | None, send: str | None, socket: Path | str | None
) -> tuple[Path, str, dict[str, Address]]:
    """Return the daemon's socket and aircraft, and the configured simulator's address, or else both."""
    from sild.daemon.config import load_config

    config = load_config(config_file, sim=sim, send=send, socket=socket)
    has_sim = "sim" in config.model_fields_set
    if config.send and not has_sim:
        raise InputError(f"send = {config.send} needs a simulator: add --sim xplane or --sim flightgear")
    return (
        config.socket,
        config.aircraft,
        {
            name: resolve_address(config.model_copy(update={"sim": name}).send_address, "send")
            for name in ("xplane", "flightgear")
            if name == config.sim or not has_sim
        },
    )


def _notify_daemon(socket: Path | str | None, if_stopped: bool) -> str:
    try:
        with Client(socket, timeout_s=_DAEMON_TIMEOUT_S) as client:
            if if_stopped:
                client.status()
                return "left running"
            client.release()
    except SildError:
        return "not answering"
    return "released"


def _build_release(sim: str, address: Address, aircraft: str) -> ReleaseDatagrams:
    """Return a release that needs no journal. FlightGear's ends only sild's claims; X-Plane's ends all."""
    from sild.flight.aircraft import load_aircraft

    if sim == "xplane":
        from sild.sims.xplane.link import build_full_release

        try:
            return build_full_release(address, load_aircraft(aircraft))
        except InputError:  # a broken profile must not prevent the release of the stock overrides
            return build_full_release(address)
    from sild.sims.flightgear.link import build_release

    return build_release(load_aircraft(), address)


def release_controls(
    sim: str | None = None,
    *,
    config: Path | str | None = None,
    send: str | None = None,
    socket: Path | str | None = None,
    clear_all: bool = False,
    if_stopped: bool = False,
) -> dict[str, Any]:
    """Release what sild holds, or with `clear_all` every override. The arguments are the flags."""
    address = resolve_address(parse_address(send, "send"), "send") if send else None
    sent_to: dict[str, Address] = {}
    # This comes first, because loading the configuration is slow and can fail.
    if sim in (None, "xplane"):
        for orphan_address in _release_orphaned_overrides(address):
            sent_to["xplane"] = orphan_address
    notes = {}
    try:
        socket, aircraft, targets = _load_targets(config, sim, send, socket)
    except InputError as error:
        aircraft = ""
        targets = {sim: address} if sim and sim != "jsbsim" and address else {}
        if not targets and (clear_all or (address and not sim and not sent_to)):
            raise InputError(f"{error}; or give both --sim and --send") from None
        notes["config_error"] = str(error)
    # A running daemon is told before the simulator, or it would continue to send commands.
    daemon_status = _notify_daemon(socket, if_stopped)
    if daemon_status != "left running":
        releases = [
            (name, _build_release(name, target, aircraft))
            for name, target in targets.items()
            if clear_all or name == "flightgear"
        ]
        if not if_stopped and sim in (None, "xplane"):  # a daemon that hangs, or a campaign
            releases += [
                ("xplane", entry.release)
                for entry in read_journal_entries()
                if "config_error" in notes or entry.release.address == targets.get("xplane")
            ]
        for name, release in releases:
            send_repeatedly(*release)
            sent_to[name] = release.address
        if "xplane" in targets and "xplane" not in sent_to and daemon_status != "released":
            notes["note"] = "sild has no override on record in X-Plane; --all clears those of any program"
    addresses = {name: format_address(target) for name, target in sent_to.items()}
    return {"daemon": daemon_status, "sent_to": addresses, **notes}
