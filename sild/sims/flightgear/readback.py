"""Checks that commands arrive and stay in effect, from the counter and controls in the telemetry."""

from math import inf

from sild.flight.axes import COMMAND_AXES, Axis
from sild.flight.state import State
from sild.sims.flightgear.protocol import UNSET, CommandMessage, Status

_HISTORY_LENGTH = 1024
_TOLERANCE = 0.01  # of full travel
_TIMEOUT_S = 1.0
_MAX_TELEMETRY_GAP_S = 0.5  # a longer gap says nothing about the commands


class ReadbackMonitor:
    def __init__(self, first_counter: int) -> None:
        self._counter = self._acknowledged_counter = first_counter
        self._history: list[CommandMessage | None] = [None] * _HISTORY_LENGTH
        self.has_acknowledgment = False
        self.confirmed_claims: dict[Axis, float] = {}  # the latest claim whose controls read back as sent
        self._now_s = -inf
        self._unacknowledged_since_s = inf
        self.mismatches: dict[str, tuple[float, float]] = {}  # by control: the claim, and when it began

    def allocate_counter(self) -> int:
        """Return a new number for a message or a claim."""
        self._counter += 1
        return self._counter

    def record_sent(self, message: CommandMessage, now_s: float) -> None:
        """Expect an acknowledgment of `message`."""
        self._history[int(message.counter) % _HISTORY_LENGTH] = message
        self._unacknowledged_since_s = min(self._unacknowledged_since_s, now_s)

    def update(self, status: Status, state: State, now_s: float) -> None:
        """Compare the controls in `state` with the message that `status` acknowledges."""
        if now_s - self._now_s > _MAX_TELEMETRY_GAP_S:
            self._unacknowledged_since_s = inf
            self.mismatches.clear()
        self._now_s = now_s
        if not self._acknowledged_counter < status.counter <= self._counter:
            return
        self._acknowledged_counter = int(status.counter)
        self._unacknowledged_since_s = inf
        self.has_acknowledgment = True
        message = self._history[self._acknowledged_counter % _HISTORY_LENGTH]
        if message is None or message.counter != status.counter:
            return
        previous_mismatches, self.mismatches = self.mismatches, {}
        # FlightGear's autopilot writes the aileron while it steers to the heading bug.
        aileron_error = message.aileron - state.aileron if message.heading_bug_deg == UNSET else 0.0
        controls: tuple[tuple[str, Axis, float, float, float], ...] = (
            (
                "throttle",
                "thrust",
                message.thrust_claim,
                status.thrust_claim,
                message.throttle - state.throttle,
            ),
            ("elevator", "pitch", message.pitch_claim, status.pitch_claim, message.elevator - state.elevator),
            ("aileron", "roll", message.roll_claim, status.roll_claim, aileron_error),
            ("rudder", "roll", message.roll_claim, status.roll_claim, message.rudder - state.rudder),
        )
        for control, axis, claim, held_claim, error in controls:
            if not claim or claim != held_claim:
                continue
            if not -_TOLERANCE <= error <= _TOLERANCE:
                previous_claim, since_s = previous_mismatches.get(control, (claim, now_s))
                self.mismatches[control] = claim, since_s if previous_claim == claim else now_s
            elif axis != "roll" or (control == "rudder" and "aileron" not in self.mismatches):
                self.confirmed_claims[axis] = claim

    def has_timed_out(self) -> bool:
        """Return whether telemetry has been arriving without an acknowledgment."""
        return self._now_s - self._unacknowledged_since_s > _TIMEOUT_S

    def find_overwritten_control(self, claims: dict[Axis, int]) -> str | None:
        """Return a control under one of `claims` that has not read back as sent for the timeout."""
        for control, (claim, since_s) in self.mismatches.items():
            if claims.get(COMMAND_AXES[control]) == claim and self._now_s - since_s > _TIMEOUT_S:
                return control
        return None
