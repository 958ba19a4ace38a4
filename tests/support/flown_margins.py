"""Flies the nonlinear simulation, to check a computed margin or mode against it."""

from collections import deque
from operator import attrgetter

import numpy as np
from scipy.optimize import least_squares

from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.sims.embedded import EmbeddedSim
from sild.studies.identification.loop_design import compute_margins
from sild.studies.linearization.aircraft_fit import linearize_aircraft
from sild.studies.linearization.linear_cascade import DESIGN_DELAY_S, STEP_S, scale_for_delay
from sild.studies.simulation.flight import Flight, FlightError


def get_cruise_condition(aircraft):
    return Condition(aircraft.cruise.altitude_ft, aircraft.cruise.weight_lb, aircraft.cruise.speed_kt)


def compute_cruise_margins(aircraft):
    point = linearize_aircraft(aircraft, get_cruise_condition(aircraft))
    return compute_margins([scale_for_delay(point, DESIGN_DELAY_S)], aircraft.loops)


def is_stable_in_flight(aircraft, command, gain_db=0.0, delay_s=0.0, link_delay_s=DESIGN_DELAY_S, **options):
    """The gain and delay come after the command's echo, so the autopilot cannot compensate for them.

    `options` go to `Flight`.
    """

    class PerturbedSim(EmbeddedSim):
        def __init__(self, aircraft, start, tick_hz):
            super().__init__(aircraft, start, tick_hz)
            self.trim = getattr(self.read(), command)
            self.in_transit = deque([0.0] * round(delay_s * tick_hz))

        def step(self, commands):
            echo = getattr(commands, command)
            self.in_transit.append((echo - self.trim) * 10 ** (gain_db / 20))
            pulse = 0.01 if 2.0 <= self.read().time_s < 2.2 + delay_s / 4 else 0.0
            perturbed = commands._replace(**{command: self.trim + self.in_transit.popleft() + pulse})
            return self.advance(perturbed)._replace(**{command: echo})

    start, values = get_cruise_condition(aircraft), []
    with Flight(aircraft, start, delay_s=link_delay_s, sim=PerturbedSim, **options) as flight:
        try:
            flight.fly(30.0 + 50.0 * delay_s, lambda state, _: values.append(getattr(state, command)))
        except FlightError:
            return False
    first, second, last = (np.ptp(third) for third in np.array_split(values, 3))
    return not flight.metrics.warnings and last < max(0.95 * second, 0.05 * first)


def bisect_stability_limit(is_stable, parameter, high, low=0.0):
    for _ in range(6):
        middle = (low + high) / 2
        low, high = (middle, high) if is_stable(**{parameter: middle}) else (low, middle)
    return (low + high) / 2


def measure_flown_modes(aircraft):
    """Return the period and damping of the phugoid and the short period, from the motion after a pulse.

    The throttle and elevator are then fixed, and an aileron keeps the wings level.
    """

    def fly_pulse(height):
        sim = EmbeddedSim(aircraft, get_cruise_condition(aircraft))
        states = [trim := sim.read()]
        for tick in range(round(0.5 * trim.tas_kt / STEP_S)):  # the phugoid's period is near 0.23 s per kt
            aileron = -0.02 * states[-1].roll_deg - 0.01 * states[-1].roll_rate_dps
            states.append(sim.step(Commands(trim.throttle, height * (tick < 5), aileron, 0.0)))
        return np.array([(state.ias_kt, state.alpha_deg) for state in states])

    speed_kt, alpha_deg = (fly_pulse(0.02) - fly_pulse(0.0)).T
    return {
        "phugoid": fit_oscillation(speed_kt[400::25], 25 * STEP_S),
        "short_period": fit_oscillation(alpha_deg[20:220], STEP_S),
    }


def fit_oscillation(values, step_s):
    """Fit a damped sine on a quadratic trend, from several initial frequencies."""
    times_s = np.arange(len(values)) * step_s

    def compute_residuals(pole):
        mode = np.exp(complex(*pole) * times_s)
        basis = np.column_stack([mode.real, mode.imag, np.vander(times_s / times_s[-1], 3)])
        return (basis @ np.linalg.lstsq(basis, values)[0] - values) / np.std(values)

    guesses = np.outer(np.array([5.0, 12.0, 25.0]) / times_s[-1], [-0.2, 1.0])
    real, imaginary = min(
        (least_squares(compute_residuals, guess) for guess in guesses), key=attrgetter("cost")
    ).x
    return 2 * np.pi / abs(imaginary), -real / np.hypot(real, imaginary)
