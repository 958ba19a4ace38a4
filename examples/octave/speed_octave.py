"""Declares a speed controller written in MATLAB syntax, and run by GNU Octave."""

from sild import Controller, parameter


class SpeedOctave(Controller):
    """PI on airspeed, in Octave."""

    name = "speed-octave"
    program = ("octave-cli", "--norc", "--no-history", "--quiet", "speed_pi.m")
    rate_hz = 5
    inputs = ("speed_kt",)
    outputs = ("throttle",)
    telemetry = ("error_kt",)
    gains = parameter([0.08, 0.002], 0.0, 1.0, "throttle per kt, and per kt·s")
