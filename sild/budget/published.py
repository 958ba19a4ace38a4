"""The paper's Table 3, as a model for users with no data."""

from math import log

from sild.budget.equations import NOMINAL, PAPER_INPUTS, Equation
from sild.budget.input_columns import KM_PER_NM
from sild.budget.intervals import Interval
from sild.budget.linear import Fleet, Linear
from sild.budget.model import SIMPLIFIED, Model, PredictorChoice, Predictors
from sild.budget.training_domain import InputRange, TrainingDomain

PUBLISHED_NAMES = ("paper", "paper" + SIMPLIFIED)
PAPER_UNITS = {"flight_time_min": ("flight_time_h", 60.0), "distance_km": ("distance_nm", KM_PER_NM)}

# Coefficients for PAPER_INPUTS (hours and nautical miles) and the bias, then mean contributions in per cent.
_TABLE_3: dict[str, dict[str, tuple[tuple[float, ...], tuple[float, ...]]]] = {
    "B777-300ER": {
        "SH B773ER": (
            (4809, 0.05, -12, 43, -2.65, -2.86, 4.5, 6.45, -9289),
            (63, 84, 1.5, 2.8, 0.02, -0.62, 23, 0, -75),
        ),
        "LH-AU B773ER": (
            (4683, 0.25, -54, 266, -66, -46, 23, -55, -122_823),
            (59, 79, 1.1, 4.3, -0.01, -1.8, 140, 0, -182),
        ),
        "LH-US-EU B773ER": (
            (6650, 0.43, -105, 263, -76, -74, 5.7, -18, -110_718),
            (83, 91, 1.5, 0.8, -1.4, -1.9, 35, 0, -108),
        ),
    },
    "A330-300": {
        "SH A333": (
            (3873, 0.05, -9.2, 31.5, -7, -30.4, 3.07, -8.2, -6723),
            (63, 83, 0.3, 2.5, -0.07, -7.3, 20, 0, -63),
        ),
        "LH-AU A333": (
            (398, 0.19, -40, 287, -94, 8.5, 11.7, -74, -31_560),
            (6.7, 63, -0.22, 4, 0.1, 0.5, 90, 0, -64),
        ),
    },
}
_AIRCRAFT_ALIASES = {
    "B777-300ER": ("B77W", "77W", "B773ER", "777-300ER", "B773"),
    "A330-300": ("A333", "333", "330-300"),
}
# Table 1's example, and the weight that Table 3's contributions imply for LH-AU A333.
_TYPICAL_ZFW_KG = {"B777-300ER": 213_499.0, "A330-300": 163_500.0}
# From Hong Kong to Taipei and New York, and to Kaohsiung and Melbourne, with a tenth for detours.
_SECTORS_KM = {"B777-300ER": (800.0, 14_300.0), "A330-300": (660.0, 8200.0)}
_TYPICAL_TIME = (30.0, 1 / 14.2)  # minutes, and minutes per km
# The paper's errors are under 5% RMS. With an assumed weight or time they can only be larger.
_HALF_WIDTHS = (log(1 + 1.645 * 0.05), log(1.2))


def _build_fleet(aircraft: str) -> Fleet:
    per_unit = [PAPER_UNITS.get(name, (name, 1.0))[1] for name in (*PAPER_INPUTS, "bias")]
    equations = [
        Equation(
            name=name,
            coefficients=[value / unit for value, unit in zip(coefficients, per_unit, strict=True)],
            contributions_pct=list(contributions),
        )
        for name, (coefficients, contributions) in _TABLE_3[aircraft].items()
    ]
    defaults = {
        name: (value, 0.0) for name, value in (NOMINAL | {"zfw_kg": _TYPICAL_ZFW_KG[aircraft]}).items()
    }
    defaults |= {"flight_time_min": _TYPICAL_TIME, "distance_km": (0.0, 1.0)}
    input_defaults = [defaults[name] for name in PAPER_INPUTS]
    return Fleet(
        inputs=list(PAPER_INPUTS), input_defaults=input_defaults, equations=equations, min_fuel_kg=1000
    )


def _build_ranges(aircraft: str) -> dict[str, InputRange]:
    (shortest, longest), zfw_kg = _SECTORS_KM[aircraft], _TYPICAL_ZFW_KG[aircraft]
    return {
        "distance_km": InputRange(low=shortest, median=(shortest + longest) / 2, high=longest),
        "zfw_kg": InputRange(low=0.8 * zfw_kg, median=zfw_kg, high=1.12 * zfw_kg),
    }


def build_published_model(name: str = "paper") -> Model:
    """Build the model `paper` or `paper-simplified`."""
    domain = TrainingDomain(
        input_ranges={aircraft: _build_ranges(aircraft) for aircraft in _TABLE_3},
        aliases={alias: aircraft for aircraft, aliases in _AIRCRAFT_ALIASES.items() for alias in aliases},
    )
    linear = Linear(rule="published", fleets={aircraft: _build_fleet(aircraft) for aircraft in _TABLE_3})
    choices = [
        PredictorChoice(
            lacking=lacking,
            predictor=name,
            interval=Interval(weights=(_HALF_WIDTHS[bool(lacking)] ** 2, 0, 0, 0, 0)),
        )
        for lacking in ([], ["load"], ["time"], ["load", "time"])
    ]
    predictors = Predictors(domain=domain, linear={"paper": linear})
    return Model(name=name, input_kinds=["load", "time"], choices=choices, predictors=predictors)
