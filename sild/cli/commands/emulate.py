from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from cyclopts import App, Parameter

from sild.cli.output import print_error, print_result
from sild.flight.condition import Turbulence

command = App(
    name="emulate",
    help="Fly sild's JSBSim aircraft behind a simulator's UDP protocol.\n\nExample: sild emulate xplane",
    version_flags=[],
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """
    Parameters
    ----------
    listen
        HOST:PORT at which commands arrive. By default, where `sild run` sends them.
    send
        HOST:PORT to send data to. By default, where `sild run` listens.
    aircraft
        A shipped aircraft's name, or the path of a profile.
    altitude
        Such as 35000 or FL350. Like weight and speed, it defaults to the aircraft's typical cruise.
    weight
        Such as 140000 or 65t.
    speed
        Indicated knots, or a Mach number such as M0.78.
    heading
        Degrees true.
    wind
        270/40 is from 270° at 40 kt.
    weather
        Wind and temperature by altitude, position and time: a table or a SimBrief plan.
    turbulence
        Its strength.
    isa_deviation
        Degrees Celsius above the standard atmosphere's temperature.
    qnh
        Sea-level pressure in hPa.
    seed
        Of the turbulence, the joystick noise and the network faults.
    fps
        Frames, and data packets, a second.
    speed_up
        Simulated seconds to a real one.
    loss
        The probability, 0 to 1, that a datagram is lost, in either direction.
    jitter
        The maximum random delay of a datagram, in seconds or like 50ms.
    delay
        A fixed delay of every datagram, in seconds or like 50ms.
    duplication
        The probability that a datagram arrives twice.
    reordering
        The probability that a datagram arrives out of order.
    duration
        Stop after this much real time, such as 600 or 10min.
    json
        Print one JSON object at the end.
    """

    listen: str | None = None
    send: str | None = None
    aircraft: str = "b738"
    altitude: str | None = None
    weight: str | None = None
    speed: str | None = None
    heading: str = "90"
    wind: str = "0/0"
    weather: Path | None = None
    turbulence: Turbulence = "none"
    isa_deviation: float | None = None
    qnh: float = 1013.25
    seed: int = 0
    fps: float = 60.0
    speed_up: int = 1
    loss: float = 0.0
    jitter: str = "0"
    delay: str = "0"
    duplication: float = 0.0
    reordering: float = 0.0
    duration: str | None = None
    json: bool = False


_DEFAULTS = Options()


def _run_emulator(sim: Literal["xplane", "flightgear"], options: Options, **xplane_options: Any) -> None:
    from sild.studies.emulation import emulate

    arguments = asdict(options) | xplane_options
    as_json = arguments.pop("json")
    print_result(emulate(sim, print_message=print_error, **arguments), as_json)


@command.command(version_flags=[])
def xplane(
    *,
    version: Literal[11, 12] = 12,
    data_only: bool = False,
    unticked: bool = False,
    pause_mode: Literal["frozen", "silent"] = "frozen",
    options: Options = _DEFAULTS,
) -> None:
    """Stand in for X-Plane. With no options, `sild run --sim xplane` finds it.

    Example: sild emulate xplane --version 11 --altitude FL340 --wind 270/40 --loss 0.2 --jitter 50ms

    Parameters
    ----------
    version
        Whose layouts and datarefs to use.
    data_only
        Ignore every message but DATA, so that no request is answered.
    unticked
        Send no data until a client selects some.
    pause_mode
        What DATA does in a pause.
    """
    _run_emulator(
        "xplane", options, version=version, data_only=data_only, unticked=unticked, pause_mode=pause_mode
    )


@command.command
def flightgear(*, options: Options = _DEFAULTS) -> None:
    """Stand in for FlightGear. With no options, `sild run --sim flightgear` finds it.

    Example: sild emulate flightgear --altitude FL300 --turbulence light
    """
    _run_emulator("flightgear", options)
