"""The observer that writes a control loop's ticks, requests and events to a run."""

import struct
from collections.abc import Callable, Iterable
from math import nan
from pathlib import Path
from typing import Any

from sild.control.host import NO_PID_TERMS
from sild.record import layout
from sild.record.recorded_host import format_output_column
from sild.record.request_codec import encode_request
from sild.record.writer import RunWriter
from sild.runtime.autopilot import Autopilot
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import Excite, Request
from sild.runtime.snapshot import build_snapshot


def build_run_header(sim: str, autopilot: Autopilot, plugin_directories: Iterable[Path]) -> dict[str, Any]:
    """Return the fields of run.json that replay needs."""
    return {
        "sim": sim,
        "aircraft": autopilot.aircraft.model_dump(mode="json"),
        "plugins": [directory.resolve() for directory in plugin_directories],
        "transition_altitude_ft": autopilot.targets.transition_altitude_ft,
        "outer_loop_period_s": autopilot.outer_loop_period_s,
    }


class Recorder(Observer):
    """Attach it before the first request. `get_timing_us` gives the tick's lateness and its work so far."""

    def __init__(
        self,
        loop: ControlLoop,
        writer: RunWriter,
        telemetry_hz: float = 1.0,
        get_timing_us: Callable[[], tuple[float, float]] = lambda: (nan, nan),
    ) -> None:
        self._loop, self.writer, self._get_timing_us = loop, writer, get_timing_us
        self._telemetry_period_s = 1.0 / telemetry_hz
        self._telemetry_due_s = 0.0
        self._has_user_controller = False
        self._excited_signals: dict[str, None] = {}  # an ordered set
        self.get_extra_columns: Callable[[], dict[str, float]] | None = None
        self._column_names: set[str] = set()

    def on_event(self, event: Event) -> None:
        self.writer.append_line(layout.EVENTS, event)

    def on_request(self, tick: int, request: Request) -> None:
        stored = {"tick": tick, "change": request.stored_name, "arguments": encode_request(request)}
        self.writer.append_message(layout.CHANGES_TOPIC, stored)
        if isinstance(request, Excite) and request.waveform != "constant":
            self._excited_signals[request.signal] = None
        selected = self._loop.autopilot.cascade.selection.selected.values()
        self._has_user_controller = any(not host.info.is_shipped for host in selected)

    def on_tick(self, record: TickRecord) -> None:
        tick, dt_s, state, axes, commands, target_speed_kt, target_heading_deg, target_altitude_ft = record
        autopilot, fuel = self._loop.autopilot, self._loop.fuel
        cascade = autopilot.cascade
        signals, owners = cascade.signals, cascade.wiring.owners
        speed_law = cascade.selection.get_host("speed")
        packed = layout.TICK.pack(
            layout.CDR_LITTLE_ENDIAN,
            tick,
            dt_s,
            *state,
            *(commands or layout.NO_COMMANDS),
            target_speed_kt,
            autopilot.targets.setpoints.speed_kt if "thrust" in axes else nan,
            target_heading_deg,
            target_altitude_ft,
            signals.vertical_speed_fpm if "vertical_speed_fpm" in owners else nan,
            signals.pitch_deg if "pitch_deg" in owners else nan,
            signals.bank_deg if "bank_deg" in owners else nan,
            *speed_law.pid_gains,
            *(speed_law.get_pid_terms() if commands else NO_PID_TERMS),
            fuel.used_lb,
            fuel.distance_nm,
            *self._get_timing_us(),
        )
        if self._has_user_controller or self._excited_signals or self.get_extra_columns:
            packed += self._pack_controller_columns()
        self.writer.append_message(layout.TICKS_TOPIC, packed)
        self._telemetry_due_s -= dt_s
        if self._telemetry_due_s <= 1e-9:
            self._telemetry_due_s = max(self._telemetry_due_s + self._telemetry_period_s, 0.0)
            self.write_telemetry()

    def _pack_controller_columns(self) -> bytes:
        """The parameters, telemetry and isolated outputs of the controllers that ran. A column stays."""
        values = self.get_extra_columns() if self.get_extra_columns else {}
        exciters = self._loop.autopilot.cascade.shapers.exciters
        for signal in self._excited_signals:
            values[f"excitation.{signal}"] = exciters[signal].offset if signal in exciters else 0.0
        for host in self._loop.autopilot.cascade.wiring.hosts:
            if not host.info.is_shipped:
                if host.info.is_isolated:
                    for signal, output in host.outputs.items():
                        values[format_output_column(host.info.name, signal)] = output
                values |= host.parameter_columns
                prefix = f"{host.info.name}."
                for name, value in host.telemetry.items():
                    values[prefix + name] = value
        columns = self.writer.controller_columns
        if not values.keys() <= self._column_names:
            self._add_columns([name for name in values if name not in self._column_names])
        return struct.pack(f"<{len(columns)}d", *[values.get(name, nan) for name in columns])

    def _add_columns(self, names: list[str]) -> None:
        columns = self.writer.controller_columns
        free_count = layout.MAX_CONTROLLER_COLUMNS - len(columns)
        columns += names[:free_count]
        self._column_names.update(names)
        if dropped := names[free_count:]:
            reason = f"a run holds at most {layout.MAX_CONTROLLER_COLUMNS} controller columns; restart sild"
            self._loop.log.warning("columns_dropped", first=dropped[0], count=len(dropped), reason=reason)

    def write_telemetry(self) -> None:
        """Append a line to telemetry.jsonl."""
        line = {
            "event": "telemetry",
            "level": "info",
            "tick": self._loop.tick_index,
            **build_snapshot(self._loop),
        }
        self.writer.append_line(layout.TELEMETRY, line)
