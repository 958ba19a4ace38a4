"""`sild doctor`'s comparisons of values that must agree if X-Plane's slots and units are read correctly."""

from collections.abc import Callable
from itertools import pairwise
from math import hypot, isfinite, radians, sin

from sild.flight.state import State
from sild.flight.units import wrap_180
from sild.sims.diagnosis import Finding, Observation
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import (
    DATAREF_FLOW_CHANNELS,
    FLOW_CHANNELS,
    FUEL_FLOW_GROUP,
    TANK_CHANNELS,
    TANKS_GROUP,
    WEIGHTS_GROUP,
)
from sild.sims.xplane.state_builder import MAX_FUEL_LB_PER_GALLON, MIN_FUEL_LB_PER_GALLON

_REPORT_BUG = "save a capture with --capture and send it with a bug report"
_MIN_FUEL_BURN_LB = 1.0
_MIN_ROLL_DEG = 1.0


def _build_finding(check: str, ok: bool, detail: str, remedy: str) -> Finding:
    return Finding(check, ok, detail, "" if ok else remedy)


def _is_close(first: float, second: float, relative_tolerance: float, margin: float = 0.0) -> bool:
    return abs(first - second) <= relative_tolerance * max(abs(first), abs(second)) + margin


def _check_fuel_unit(check: str, group: int, group_total: float, total_lb: float) -> list[Finding]:
    if not (group_total > 0 and total_lb > 0):
        return []
    ratio = total_lb / group_total
    unit = None
    if _is_close(ratio, 1.0, 0.1):
        unit = "pounds"
    elif MIN_FUEL_LB_PER_GALLON < ratio < MAX_FUEL_LB_PER_GALLON:
        unit = "US gallons"
    detail = f"group {group} is in {unit or 'an unknown unit'}: {group_total:,.0f} for {total_lb:,.0f} in lb"
    return [_build_finding(check, unit is not None, detail, _REPORT_BUG)]


def _check_units(decoder: ChannelDecoder) -> list[Finding]:
    """Compare DATA slots with the datarefs or other slots that must have the same value."""
    values, engine_count = decoder.values, decoder.count_engines()
    data_flow = sum(values[name] for name in FLOW_CHANNELS[:engine_count])
    dataref_flow_pph = sum(values[name] for name in DATAREF_FLOW_CHANNELS[:engine_count])
    tank_total = sum(max(values[name], 0.0) for name in TANK_CHANNELS)
    findings = _check_fuel_unit("flow unit", FUEL_FLOW_GROUP, data_flow, dataref_flow_pph)
    findings += _check_fuel_unit("tank unit", TANKS_GROUP, tank_total, values["fuel_lb"])
    if values["ref_weight_lb"] > 0 and WEIGHTS_GROUP in decoder.get_groups():
        detail = (
            f"group 63 gives {values['weight_lb']:,.0f} lb and the dataref {values['ref_weight_lb']:,.0f} lb"
        )
        ok = _is_close(values["weight_lb"], values["ref_weight_lb"], 0.01)
        findings.append(_build_finding("weight slot", ok, detail, _REPORT_BUG))
    if values["wind_kt"] >= 0 and values["ref_wind_kt"] >= 0:
        detail = f"DATA gives {values['wind_kt']:.0f} kt and the dataref {values['ref_wind_kt']:.0f} kt"
        ok = _is_close(values["wind_kt"], values["ref_wind_kt"], 0.25, 5.0)
        findings.append(_build_finding("wind unit", ok, detail, _REPORT_BUG))
    return findings


def _integrate_rate(states: list[State], get_rate: Callable[[State], float]) -> float:
    return sum(
        (get_rate(before) + get_rate(after)) / 2 * (after.time_s - before.time_s)
        for before, after in pairwise(states)
    )


def _check_fuel_burn(observation: Observation) -> list[Finding]:
    states = [state for _, state in observation.samples if state.fuel_flow_pph >= 0 and state.fuel_lb > 0]
    if not states:
        return []
    integrated_lb = _integrate_rate(states, lambda state: state.fuel_flow_pph / 3600)
    decrease_lb = states[0].fuel_lb - states[-1].fuel_lb
    if max(integrated_lb, decrease_lb) < _MIN_FUEL_BURN_LB:
        return []
    detail = f"the flow integrates to {integrated_lb:.1f} lb while the tanks fell by {decrease_lb:.1f} lb"
    remedy = "select rows 62 and 63, so that a flow in gallons is recognized"
    return [_build_finding("fuel burn", _is_close(integrated_lb, decrease_lb, 0.25, 0.3), detail, remedy)]


def _check_angular_rates(observation: Observation) -> list[Finding]:
    """Compare the integral of group 16 with the attitude: 11 and 12 differ most in that group."""
    states = [state for _, state in observation.samples if isfinite(state.roll_rate_dps + state.roll_deg)]
    if len(states) < 2:
        return []
    first, last = states[0], states[-1]
    turn_deg = wrap_180(last.heading_deg - first.heading_deg)
    roll_deg = wrap_180(last.roll_deg - first.roll_deg) - turn_deg * sin(radians(first.pitch_deg))
    integrated_deg = _integrate_rate(states, lambda state: state.roll_rate_dps)
    if hypot(roll_deg, integrated_deg) < _MIN_ROLL_DEG:
        return []
    detail = f"the roll rate integrates to {integrated_deg:.1f}° while the aircraft rolled {roll_deg:.1f}°"
    return [
        _build_finding("rates", _is_close(roll_deg, integrated_deg, 0.3, 1.0), detail, "check xplane.version")
    ]


def check_consistency(decoder: ChannelDecoder, observation: Observation) -> list[Finding]:
    """Return a finding for each comparison that there is enough data for."""
    return [*_check_units(decoder), *_check_fuel_burn(observation), *_check_angular_rates(observation)]
