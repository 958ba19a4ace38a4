"""The linear analysis of one flight condition. `sild linearize` and `sild.linearize` are this function."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sild.control.registry import ControllerRegistry
from sild.control.schedule import load_schedule_or_default
from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, load_aircraft
from sild.paths import to_path_list
from sild.runtime.start import build_start_condition
from sild.sims.embedded_link import SimFactory
from sild.studies.linearization.closed_loop import ClosedLoopAnalysis, analyze_closed_loop
from sild.studies.linearization.margins import Margins
from sild.studies.linearization.modes import Mode, find_modes
from sild.studies.linearization.plant import Plant, fit_plant
from sild.studies.linearization.result_files import check_result_path, save_linearization
from sild.studies.results import build_result
from sild.studies.simulation.flight import Flight, check_tick_rate

_MAX_DELAY_S = 1.0
_MIN_PULSE_SCALE, _MAX_PULSE_SCALE = 0.01, 50.0
_INEXACT_WARNING = {
    "event": "model_nonlinear",
    "level": "warning",
    "reason": "no linear model fits the response to small inputs, so A, B and the modes are approximate",
}


@dataclass(frozen=True)
class Linearization(Plant):
    """The aircraft's model and modes, and the analysis of its loops unless that was skipped."""

    aircraft: str
    condition: dict[str, float]
    modes: list[Mode]
    closed_loop: ClosedLoopAnalysis | None

    @property
    def margins(self) -> dict[str, Margins]:
        """Each loop's margins, by the command at which it is broken."""
        return self.closed_loop.margins if self.closed_loop else {}

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """The flights' events above level info, and whether the model or a loop is nonlinear."""
        return ([] if self.is_exact else [_INEXACT_WARNING]) + (
            self.closed_loop.warnings if self.closed_loop else []
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON types. An infinite value becomes None."""
        fields = dict(vars(self))
        del fields["closed_loop"]
        fields |= {"margins": self.margins, "warnings": self.warnings}
        if closed_loop := self.closed_loop:
            fields |= {
                "is_stable": closed_loop.instability is None,
                "instability": closed_loop.instability,
                "controllers": closed_loop.controllers,
                "closed_loop_poles": [[pole.real, pole.imag] for pole in closed_loop.poles],
                "nonlinearity": closed_loop.nonlinearity,
                "loops": {name: loop.to_dict() for name, loop in closed_loop.loops.items()},
            }
        return build_result("linearize", **fields)


def linearize(
    *,
    altitude: str | float | None = None,
    weight: str | float | None = None,
    speed: str | float | None = None,
    controllers: str | Iterable[str] = (),
    speed_law: str | None = None,
    heading_law: str | None = None,
    schedule: str | Path | None = None,
    aircraft: str | Path = DEFAULT_AIRCRAFT,
    plugins: str | Path | Iterable[str | Path] = (),
    tick_hz: float = 50.0,
    delay_s: float = 0.0,
    pulse_scale: float = 1.0,
    margins: bool = True,
    out: str | Path | None = None,
    force: bool = False,
) -> Linearization:
    """Return the linear model about level flight on embedded JSBSim, its modes, and each loop's margins.

    The condition and the controllers are written as for `fly`. `delay_s` is the link's delay, and
    `pulse_scale` multiplies the test pulses. Without `margins` no controller runs. `out` is a .mat or a
    .json file.
    """
    check_tick_rate(tick_hz)
    if not 0.0 <= delay_s <= _MAX_DELAY_S:
        raise InputError(f"delay {delay_s:g} s must be from 0 to {_MAX_DELAY_S:g} s")
    if not _MIN_PULSE_SCALE <= pulse_scale <= _MAX_PULSE_SCALE:
        raise InputError(
            f"pulse scale {pulse_scale:g} must be from {_MIN_PULSE_SCALE:g} to {_MAX_PULSE_SCALE:g}"
        )
    if out is not None:
        check_result_path(Path(out), force)
    profile = load_aircraft(aircraft)
    gain_schedule = load_schedule_or_default(profile, Path(schedule) if schedule else None)
    start = build_start_condition(profile, gain_schedule, altitude=altitude, weight=weight, speed=speed)
    specs = [controllers] if isinstance(controllers, str) else list(controllers)
    closed_loop = None
    if margins:
        registry = ControllerRegistry(to_path_list(plugins))

        def create_flight(sim: SimFactory) -> Flight:
            flight = Flight(
                profile,
                start,
                registry=registry,
                schedule=gain_schedule,
                speed_law=speed_law,
                heading_law=heading_law,
                controllers=specs,
                tick_hz=tick_hz,
                delay_s=delay_s,
                sim=sim,
            )
            # The autopilot measures the delay only while the elevator moves, and it is still in calm air.
            flight.autopilot.delay.sample_count += round(delay_s * tick_hz)
            return flight

        closed_loop = analyze_closed_loop(create_flight, pulse_scale)
    plant = fit_plant(profile, start)
    condition = {"altitude_ft": start.altitude_ft, "weight_lb": start.weight_lb, "ias_kt": start.ias_kt}
    result = Linearization(
        **vars(plant),
        aircraft=profile.name,
        condition=condition | {"tick_hz": tick_hz, "delay_s": delay_s},
        modes=find_modes(plant),
        closed_loop=closed_loop,
    )
    if out is not None:
        save_linearization(Path(out), result.to_dict(), force)
    return result
