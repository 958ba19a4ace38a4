"""The daemon's link to X-Plane 11 or 12."""

from math import inf, isnan

from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import ALL_AXES, NO_AXES, Axes
from sild.flight.condition import Condition
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import Commands, State
from sild.sims.description import AircraftDescription
from sild.sims.link import DEFAULT_ADDRESSES, Address, ReleaseDatagrams
from sild.sims.settings import XPlaneSettings
from sild.sims.udp import UdpPort, format_address, resolve_address
from sild.sims.xplane import checks, inhibits
from sild.sims.xplane.autopilot import (
    SERVOS_OFF,
    AttitudeHoldSync,
    AutopilotMonitor,
    HeadingAutopilot,
    find_autopilot_conflicts,
)
from sild.sims.xplane.channel_decoder import CHANNEL_TIMEOUT_S, ChannelDecoder
from sild.sims.xplane.channels import SERVOS_ON
from sild.sims.xplane.data_override import DataOverride
from sild.sims.xplane.description import build_description
from sild.sims.xplane.overrides import GROUP_RELEASES, ControlOverride, DatarefOverride
from sild.sims.xplane.pilot_input import PilotInputMonitor
from sild.sims.xplane.protocol import SLOT_COUNT
from sild.sims.xplane.releases import ReleaseTracker
from sild.sims.xplane.replacements import STOCK_DATAREFS, build_dataref_table
from sild.sims.xplane.reposition import RepositionSequence
from sild.sims.xplane.state_builder import StateBuilder
from sild.sims.xplane.subscriptions import SendQueue, Subscriptions

DEFAULT_LISTEN, DEFAULT_SEND = DEFAULT_ADDRESSES["xplane"]

_XPLANE_PORTS = (49000, 49001, 49002, 49010)
_TASK_INTERVAL_S = 0.1


def build_full_release(send: Address, aircraft: Aircraft | None = None) -> ReleaseDatagrams:
    """Return the datagrams that clear every stock override and those of `aircraft`, whoever set them.

    They leave the autopilot engaged.
    """
    releases = STOCK_DATAREFS.flag_releases, build_dataref_table(aircraft).flag_releases, GROUP_RELEASES
    datagrams = dict.fromkeys(datagram for release in releases for datagram in release.values())
    return ReleaseDatagrams(resolve_address(send, "send"), list(datagrams))


def _validate_listen_port(listen: Address, send: Address) -> None:
    """If sild started first and bound one of X-Plane's ports, X-Plane would be the one to fail."""
    is_local = resolve_address(send, "send")[0].startswith("127.")
    reserved_ports = _XPLANE_PORTS if send[1] == DEFAULT_SEND[1] else (send[1],)
    if is_local and listen[1] in reserved_ports:
        raise InputError(
            f"listen = {format_address(listen)}: X-Plane needs port {listen[1]} itself; "
            f"use {DEFAULT_LISTEN[1]}"
        )


class XPlaneLink:
    """A `LiveLink`. It controls by datarefs if X-Plane replies to RREF, and otherwise by DATA alone."""

    def __init__(
        self, aircraft: Aircraft | None, listen: Address, send: Address, settings: XPlaneSettings
    ) -> None:
        _validate_listen_port(listen, send)
        table = build_dataref_table(aircraft)
        if table.replacements and not settings.subscribe:
            raise InputError(
                "the profile has xplane_datarefs, which DATA cannot reach; set xplane.subscribe = true"
            )
        self.aircraft = aircraft
        self.settings = settings
        self.port = UdpPort(listen, send)
        self.decoder = ChannelDecoder(settings.version, table)
        default_engine_count = aircraft.engines if aircraft else 1
        self._state_builder = StateBuilder(self.decoder, default_engine_count)
        self._send_queue = SendQueue(self.port)
        self._subscriptions = Subscriptions(self.port, self.decoder, self._send_queue, default_engine_count)
        self._pilot_monitor = PilotInputMonitor(
            self.decoder.values,
            aircraft.engines if aircraft else SLOT_COUNT,
            "throttle" not in table.replaced_controls,
        )
        self._autopilot_monitor = AutopilotMonitor(self.decoder.values)
        self._attitude_hold = AttitudeHoldSync(self.port, self.decoder.values)
        self._releases = ReleaseTracker(self.port, self.decoder)
        self._override: ControlOverride | None = None
        self._heading_autopilot: HeadingAutopilot | None = None
        self._reposition: RepositionSequence | None = None
        # Whether the heading bug and the speedbrake were last NaN. None after a change of axes.
        self._unset_fields: tuple[bool, bool] | None = None
        self._faults: list[Fault] = []
        self._next_tasks_s = -inf
        self._last_tasks_sim_time_s = -inf

    def receive_state(self, now_s: float) -> State | None:
        decoder, state = self.decoder, None
        are_tasks_due = now_s >= self._next_tasks_s
        if are_tasks_due:
            decoder.expire_channels(now_s)
        if datagrams := self.port.receive_datagrams():
            has_data = decoder.decode_datagrams(datagrams, now_s)
            if decoder.version is None:
                self._update_version(now_s)
            if has_data:
                state = self._state_builder.build_state(now_s)
            elif decoder.values["paused"] == 1.0 and not isnan(self._state_builder.last_state.time_s):
                state = self._state_builder.last_state  # DATA may stop in a pause, while RREF continues
            if self._override is not None and self._override.confirmed_axes != self._override.axes:
                self._override.confirm_axes()
            # While replies arrive, sample only on those, so that no joystick value is counted twice.
            if not 0.0 < now_s - decoder.last_reply_s < CHANNEL_TIMEOUT_S:
                self._detect_pilot_input(now_s)
        if are_tasks_due:
            self._run_periodic_tasks(now_s)
        if self._send_queue.batches:
            self._send_queue.send_batch()
        return state

    def acquire_controls(self, axes: Axes, initial: Commands, now_s: float) -> None:
        """Nothing is sent before the next `receive_state` or `send_commands`: arm the watchdog first."""
        axes -= self._get_acquired_axes()
        if not axes:
            return
        if not initial.is_safe():
            message = f"the controls cannot be held at {initial[:4]}"
            self._faults.append(Fault(FaultCode.INVALID_COMMAND, message, axes))
            return
        if self._override is None:
            override_type = DatarefOverride if self.decoder.has_replies(now_s) else DataOverride
            engine_count = self.aircraft.engines if self.aircraft else self._count_throttles()
            self._override = override_type(self.port, self.decoder, engine_count, now_s)
        self._override.add_axes(axes, initial)
        self._unset_fields = None
        self._pilot_monitor.arm_axes(axes)
        if "pitch" in axes:
            self._attitude_hold.reset_trim()
        self._update_releases()
        self._next_tasks_s = now_s

    def get_confirmed_axes(self) -> Axes:
        return NO_AXES if self._override is None else self._override.confirmed_axes

    def send_commands(self, commands: Commands, now_s: float) -> None:
        override = self._override
        if override is None or not commands.is_safe():
            return
        override.commands = commands
        unset_fields = isnan(commands.heading_bug_deg), isnan(commands.speedbrake)
        if unset_fields != self._unset_fields:
            self._unset_fields = unset_fields
            self._update_heading_autopilot(override, now_s)
            self._update_releases()
        override.write_commands(now_s)
        state = self._state_builder.last_state
        if self._heading_autopilot is not None:
            self._heading_autopilot.write_heading_bug(commands.heading_bug_deg, state.variation_deg)
        self._attitude_hold.write_setpoints(state, override.axes, self._heading_autopilot)

    def release_controls(self, axes: Axes) -> None:
        is_unacknowledged = any(fault.code is FaultCode.COMMANDS_NOT_ACKNOWLEDGED for fault in self._faults)
        self._faults = [fault._replace(axes=fault.axes - axes) for fault in self._faults if fault.axes - axes]
        if self._override is None:
            return
        self._override.remove_axes(axes)
        self._unset_fields = None
        if not self._override.axes:
            self._override = None
        if "roll" in axes:
            self._heading_autopilot = None
        self._update_releases(is_unacknowledged)

    def get_emergency_release(self) -> ReleaseDatagrams | None:
        return self._releases.active

    def get_fault(self, now_s: float) -> Fault | None:
        return self._faults[0] if self._faults else checks.find_flight_fault(self.decoder)

    def get_engage_inhibit(self, axes: Axes, now_s: float) -> Fault | None:
        if self.aircraft and (fault := self.aircraft.find_unsupported_axes(axes)):
            return fault
        decoder, weight_lb = self.decoder, self._state_builder.last_state.weight_lb
        return (
            self._find_data_fault(now_s)
            or checks.find_flight_fault(decoder)
            or inhibits.find_aircraft_mismatch(decoder, self.aircraft, weight_lb)
            or next(iter(find_autopilot_conflicts(decoder.values, axes, self._is_steering())), None)
            or inhibits.find_foreign_overrides(decoder, self._releases, axes)
            or inhibits.find_missing_replies(decoder, self.settings, now_s)
        )

    def describe_aircraft(self, now_s: float) -> AircraftDescription | None:
        """With DATA alone, it has only the engine count and the empty and maximum weights."""
        if self._find_data_fault(now_s):
            return None
        if self.settings.subscribe:
            return self._subscriptions.request_description(now_s)
        return build_description(self.decoder)

    def reposition_aircraft(self, start: Condition, now_s: float) -> None:
        """Start a new flight at 0.4 s. The whole sequence takes 2.2 s, so keep calling `receive_state`."""
        if self.aircraft is None:
            raise SildError("the aircraft cannot be repositioned without its profile")
        if self.decoder.version is None and (fault := self._find_data_fault(now_s)):
            raise SildError(f"the aircraft cannot be repositioned: {fault.message}")
        self._reposition = RepositionSequence(start, self.aircraft, self.decoder, now_s)
        self._next_tasks_s = now_s

    def close(self) -> None:
        self.release_controls(ALL_AXES)
        self._releases.close()
        self._subscriptions.cancel_all()
        self.port.close()

    def _count_throttles(self) -> int:
        """Return X-Plane's engine count, or every slot of DATA if that count is unknown."""
        return self.decoder.count_engines() or SLOT_COUNT

    def _get_acquired_axes(self) -> Axes:
        return NO_AXES if self._override is None else self._override.axes

    def _is_steering(self) -> bool:
        """Return whether X-Plane's autopilot is steering for sild, or is still being disconnected."""
        return self._heading_autopilot is not None or self._releases.owns_override(SERVOS_OFF)

    def _update_heading_autopilot(self, override: ControlOverride, now_s: float) -> None:
        if not override.is_roll_delegated():
            self._heading_autopilot = None
        elif self._heading_autopilot is None:
            is_pilots = self.decoder.values["flight_director"] == SERVOS_ON and not self._is_steering()
            self._heading_autopilot = HeadingAutopilot(self.port, self.decoder.values, is_pilots, now_s)

    def _update_releases(self, is_unacknowledged: bool = False) -> None:
        datagrams = [] if self._override is None else self._override.encode_release()
        if self._heading_autopilot is not None and self._heading_autopilot.has_engaged_servos:
            datagrams.append(SERVOS_OFF)
        self._releases.set_active(datagrams, is_unacknowledged)

    def _add_faults(self, faults: list[Fault]) -> None:
        self._faults += [fault for fault in faults if fault not in self._faults]

    def _find_data_fault(self, now_s: float) -> Fault | None:
        return inhibits.find_data_fault(self.port, self.decoder, self.settings, now_s)

    def _detect_pilot_input(self, now_s: float) -> None:
        if self._pilot_monitor.is_sample_due(now_s):
            levers = {} if self._override is None else self._override.get_pilot_levers()
            self._add_faults(self._pilot_monitor.detect_overrides(self._get_acquired_axes(), levers, now_s))

    def _run_periodic_tasks(self, now_s: float) -> None:
        self._next_tasks_s = now_s + _TASK_INTERVAL_S
        self._update_version(now_s)
        if self.settings.subscribe:
            self._subscriptions.request_missing(now_s)
        if self._override is not None:
            self._check_override(self._override, now_s)
        axes = self._get_acquired_axes()
        self._add_faults(self._autopilot_monitor.find_faults(axes, self._is_steering(), now_s))
        self._releases.repeat_pending()
        if self._reposition is not None:
            self._send_queue.add_datagrams(self._reposition.pop_due_datagrams(now_s))

    def _update_version(self, now_s: float) -> None:
        decoder = self.decoder
        version = decoder.version
        if (reported_version := decoder.get_reported_version()) is not None:
            version = reported_version if reported_version in (11, 12) else None
        elif self._override is None and not (decoder.has_data(now_s) or decoder.has_replies(now_s)):
            version = self.settings.version  # the next simulator to start may be another version
        if version != decoder.version:
            decoder.set_version(version)
            self._subscriptions.schedule_check()

    def _check_override(self, override: ControlOverride, now_s: float) -> None:
        sim_time_s = self._state_builder.last_state.time_s
        is_running = sim_time_s != self._last_tasks_sim_time_s
        self._last_tasks_sim_time_s = sim_time_s
        self._add_faults(override.find_faults(now_s, is_running))
        if override.confirmed_axes != override.axes:
            override.write_commands(now_s)
        if self._heading_autopilot is not None:
            self._add_faults(self._heading_autopilot.find_faults(override.axes, now_s))
