"""The aircraft's modes, named by the states that take part in them."""

from dataclasses import dataclass
from math import inf, pi

import numpy as np

from sild.studies.linearization.aircraft_fit import PROPELLER_STATES
from sild.studies.linearization.linear_model import LATERAL, LONGITUDINAL
from sild.studies.linearization.plant import LAG_STATES, Plant


@dataclass(frozen=True)
class Mode:
    """A real pole or a complex pair, at `real_per_s` ± j `imaginary_rps`.

    `period_s` is the damped period, and is infinite for a real pole. `damping` is negative if it diverges.
    """

    name: str
    period_s: float
    damping: float
    real_per_s: float
    imaginary_rps: float

    @classmethod
    def from_pole(cls, name: str, pole: complex) -> Mode:
        period_s = 2.0 * pi / abs(pole.imag) if pole.imag else inf
        return cls(name, period_s, -pole.real / abs(pole) if pole else 0.0, pole.real, abs(pole.imag))


def find_modes(plant: Plant) -> list[Mode]:
    """Return every mode. A second-order mode that is overdamped has two real poles of the same name."""
    engine_states = [name for name in PROPELLER_STATES if name in plant.states]
    longitudinal = _compute_participations(
        plant, [LONGITUDINAL.integral, *LONGITUDINAL.states, *engine_states]
    )
    short_period = _pop_poles(longitudinal, "pitch_rate_dps", 2)
    propeller = [pole for name in engine_states for pole in _pop_poles(longitudinal, name, 1)]
    height = _pop_slowest_real_pole(longitudinal)
    lateral = _compute_participations(plant, list(LATERAL.states))
    spiral = _pop_slowest_real_pole(lateral)
    dutch_roll = _pop_poles(lateral, "beta_deg", 2)
    poles: dict[str, list[complex]] = {
        "phugoid": list(longitudinal),
        "short_period": short_period,
        "dutch_roll": dutch_roll,
        "roll": list(lateral),
        "spiral": spiral,
        "height": height,
        "heading": [0.0],
        "propeller": propeller,
    }
    poles |= {name: [np.diag(plant.a)[plant.states.index(name)]] for name in LAG_STATES.values()}
    return [Mode.from_pole(name, complex(pole)) for name, members in poles.items() for pole in members]


def _compute_participations(plant: Plant, states: list[str]) -> dict[complex, dict[str, float]]:
    """Return each state's participation factor, which is independent of units, for one pole of each pair."""
    indices = [plant.states.index(name) for name in states]
    poles, vectors = np.linalg.eig(plant.a[np.ix_(indices, indices)])
    factors = np.abs(vectors.T * np.linalg.inv(vectors))
    return {
        complex(pole): dict(zip(states, row / row.sum(), strict=True))
        for pole, row in zip(poles, factors, strict=True)
        if pole.imag >= 0.0
    }


def _pop_slowest_real_pole(participations: dict[complex, dict[str, float]]) -> list[complex]:
    poles = sorted((pole for pole in participations if not pole.imag), key=abs)[:1]
    for pole in poles:
        del participations[pole]
    return poles


def _pop_poles(participations: dict[complex, dict[str, float]], state: str, order: int) -> list[complex]:
    """Remove and return the poles in which `state` takes the largest part. A pair has order 2."""
    poles = []
    for pole in sorted(participations, key=lambda pole: -participations[pole][state]):
        if (pole_order := 2 if pole.imag else 1) <= order:
            order -= pole_order
            poles.append(pole)
            del participations[pole]
    return poles
