"""The flight at one moment, as `status` and the telemetry log both give it. NaN is written as null."""

from math import isnan, nan
from typing import Any

from sild.control.cascade import Cascade
from sild.control.fallback import GAIN_RANGES
from sild.control.host import ControllerHost
from sild.control.law import LAW_AXES
from sild.flight.axes import sort_axes
from sild.flight.condition import FlightCondition
from sild.performance.advice import compute_fuel_advice
from sild.runtime.control_loop import ControlLoop
from sild.runtime.setpoints import SetpointGenerator


def describe_targets(targets: SetpointGenerator) -> dict[str, Any]:
    """Return the `targets` field."""
    speed, guide = targets.speed, targets.navigator.vertical if targets.navigator else None
    profile = guide.profile if guide else None
    return {
        "speed_kt": targets.speed_target_kt,
        "speed_mode": speed and speed.kind,
        "mach": speed.value if speed and speed.kind == "mach" else None,
        "changeover_kt": speed and speed.changeover_kt,
        "cost_index": targets.cost_index
        if targets.cost_index is not None
        else profile and profile.cost_index,
        "speed_limited": targets.is_speed_limited,
        "heading_deg": targets.heading_deg,
        "altitude_ft": targets.altitude_ft,
        "altimeter": None if targets.altitude_ft is None else "qnh" if targets.uses_qnh else "standard",
        "pressure_altitude_ft": targets.pressure_altitude_ft,
    }


def describe_laws(cascade: Cascade) -> dict[str, str]:
    """Return the name of each axis's law."""
    return {axis: cascade.selection.get_host(axis).info.name for axis in LAW_AXES}


def describe_controller(cascade: Cascade, host: ControllerHost) -> dict[str, Any]:
    """`mode` is `standby` while its axes are released, it feeds no command, or a recovery outranks it."""
    is_wired = host in cascade.wiring.hosts
    is_starting = host.info.slot in cascade.setups.pending or (
        is_wired and host.info.is_isolated and host.instance is None
    )
    return {
        "mode": "starting" if is_starting else "active" if is_wired else "standby",
        "outputs": host.info.outputs,
        "parameters": dict(host.values),
        "telemetry": host.telemetry,
    }


def build_snapshot(loop: ControlLoop) -> dict[str, Any]:
    """Return the flight's part of `status`."""
    autopilot, fuel = loop.autopilot, loop.fuel
    state, cascade, scheduler = autopilot.state, autopilot.cascade, autopilot.scheduler
    speed_law, schedule, navigator = (
        cascade.selection.get_host("speed"),
        scheduler.schedule,
        autopilot.targets.navigator,
    )
    condition = (
        None if isnan(state.altitude_ft) else FlightCondition.from_state(state, autopilot.aircraft.cruise)
    )
    is_fuel_unknown = not fuel.duration_s and isnan(state.fuel_flow_pph)
    exceedance = autopilot.supervisor.exceedance
    snapshot = {
        "mode": "engaged" if autopilot.axes else "observing",
        "engaged_axes": sort_axes(autopilot.axes),
        "sim_time_s": state.time_s,
        "state": state._asdict(),
        "condition": condition and condition._asdict(),
        "targets": describe_targets(autopilot.targets),
        "route": navigator and navigator.get_status(),
        "commands": loop.last_commands._asdict() if loop.last_commands and autopilot.axes else None,
        "laws": describe_laws(cascade),
        "controllers": {
            host.info.name: describe_controller(cascade, host)
            for host in cascade.selection.selected.values()
            if not host.info.law_axis
        },
        "owners": {signal: host.info.name for signal, host in cascade.wiring.owners.items()},
        "reduced_gain_axes": sort_axes(cascade.shapers.reduced_axes),
        "recovering_from": exceedance.quantity if exceedance and autopilot.axes else None,
        "gains": dict(zip(GAIN_RANGES, speed_law.pid_gains, strict=True)),
        "terms": dict(zip("pid", speed_law.get_pid_terms(), strict=True))
        if "thrust" in autopilot.axes
        else None,
        "schedule": scheduler.describe_schedule(),
        "fuel": {
            "flow_pph": state.fuel_flow_pph,
            "used_lb": nan if is_fuel_unknown else fuel.used_lb,
            "distance_nm": nan if is_fuel_unknown else fuel.distance_nm,
            "lb_per_nm": fuel.lb_per_nm,
        },
        "advice": compute_fuel_advice(
            schedule, autopilot.aircraft, state, autopilot.targets.pressure_altitude_ft
        ),
    }
    for observer in loop.observers:
        snapshot |= observer.get_status_fields()
    return snapshot
