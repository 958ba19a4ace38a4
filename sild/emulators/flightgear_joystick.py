"""The joystick logic of the bridge's control.nas, for the FlightGear emulator."""

from sild.sims.flightgear.protocol import NOISE_DEADBAND, OVERRIDE_THRESHOLD


class PilotInputDetector:
    """`exceeded_s` is how long one control has been outside its rest range."""

    def __init__(self, position: float, is_lever: bool) -> None:
        self._is_lever = is_lever
        self.reading = self._position = self._reference = position
        self.exceeded_s = 0.0

    def set_reference(self) -> None:
        self._reference = self._position
        self.exceeded_s = 0.0

    def update(self, reading: float, dt_s: float) -> None:
        self.reading = reading
        self._position = min(max(self._position, reading - NOISE_DEADBAND), reading + NOISE_DEADBAND)
        if self._is_lever:
            minimum = maximum = self._reference
        else:
            self._reference = min(max(self._position, min(self._reference, 0.0)), max(self._reference, 0.0))
            minimum, maximum = sorted((self._reference, 0.0))
        is_within = minimum - OVERRIDE_THRESHOLD <= reading <= maximum + OVERRIDE_THRESHOLD
        self.exceeded_s = 0.0 if is_within else self.exceeded_s + dt_s
