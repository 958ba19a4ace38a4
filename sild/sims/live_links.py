"""Opening the link to X-Plane or FlightGear. Only that simulator's modules are imported."""

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.sims.description import LiveLink
from sild.sims.link import DEFAULT_ADDRESSES, Address, parse_address
from sild.sims.settings import XPlaneSettings


def check_simulator_options(sim: str, listen: str | None, send: str | None) -> None:
    """Raise InputError for an unknown simulator, or an address for embedded JSBSim."""
    if sim not in ("jsbsim", *DEFAULT_ADDRESSES):
        raise InputError(f"sim {sim!r:.40} is unknown: use jsbsim, xplane or flightgear")
    if sim == "jsbsim" and (listen or send):
        raise InputError("--listen and --send are for a live simulator; add --sim xplane or --sim flightgear")


def parse_link_addresses(sim: str, listen: str | None, send: str | None) -> tuple[Address, Address]:
    """Return where sild listens and sends. None selects the default of `sim`."""
    default_listen, default_send = DEFAULT_ADDRESSES[sim]
    return (
        parse_address(listen, "listen") if listen else default_listen,
        parse_address(send, "send") if send else default_send,
    )


def open_live_link(
    sim: str,
    aircraft: Aircraft | None,
    listen: str | None,
    send: str | None,
    xplane_settings: XPlaneSettings | None = None,
) -> LiveLink:
    """With no `aircraft`, the link accepts whichever one is flying."""
    addresses = parse_link_addresses(sim, listen, send)
    if sim == "xplane":
        from sild.sims.xplane.link import XPlaneLink

        return XPlaneLink(aircraft, *addresses, xplane_settings or XPlaneSettings())
    from sild.sims.flightgear.link import FlightGearLink

    return FlightGearLink(aircraft, *addresses)
