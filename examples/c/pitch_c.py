"""Declares a pitch controller written in C. Build it first: cc -O2 -o pitch pitch.c"""

from sild import Controller, parameter


class PitchC(Controller):
    """PD on pitch, in C."""

    name = "pitch-c"
    program = ("./pitch",)
    inputs = ("pitch_deg",)
    outputs = ("elevator",)
    telemetry = ("error_deg",)
    gain = parameter(0.08, 0.0, 1.0, "elevator per degree")
    damping = parameter(0.06, 0.0, 1.0, "elevator per degree a second")
