"""Finding the economy speed in flight: which speed to fly next, so that the samples bracket the best one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.condition import FlightCondition
from sild.performance.cruise import build_level_point, find_best_speed_kt
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.samples import Sample

type SearchPhase = Literal["exploring", "settled"]

_LIMIT_MARGIN_KT = 3.0  # as envelope protection keeps
_MAX_PROBE_THROTTLE = 0.97
_PROBE_FRACTION = 0.07  # of the best speed; flying this far from it costs about 0.7%
_MAX_STEP_FRACTION = 0.03  # of the present speed, for each sample
# A sample counts for one side if it is this far towards the probe speed. The second avoids restarts.
_COVERAGE_FRACTIONS: dict[SearchPhase, float] = {"exploring": 0.75, "settled": 0.25}
_MIN_DWELL_S, _UNCERTAIN_DWELL_S = 60.0, 180.0
_MAX_RATIO_SD = 0.006  # of the flow at one probe speed over that at the other
_MAX_ALTITUDE_DIFFERENCE_FT, _MAX_WEIGHT_DIFFERENCE_FRACTION = 3000.0, 0.15


class SpeedChoice(NamedTuple):
    """`speed_kt` is to be flown now. It is `best_speed_kt` once the search has settled."""

    speed_kt: float
    best_speed_kt: float
    phase: SearchPhase


class SpeedSearch(NamedTuple):
    """One decision. `ias_kt` is the present speed, and `temperature_c` may be NaN."""

    model: PerformanceModel
    aircraft: Aircraft
    condition: FlightCondition
    ias_kt: float
    temperature_c: float
    cost_index: float

    def choose_speed(self, samples: Sequence[Sample], phase: SearchPhase | None) -> SpeedChoice:
        """`phase` is that of the last choice, or None to fly the best speed with no probing."""
        limits, condition = self.aircraft.limits, self.condition
        min_kt = limits.min_ias_kt(condition.weight_lb) + _LIMIT_MARGIN_KT
        max_kt = limits.max_ias_kt(compute_pressure_ratio(condition.altitude_ft)) - _LIMIT_MARGIN_KT
        best_kt = find_best_speed_kt(self.model, limits, condition, self.temperature_c, self.cost_index)
        best_kt = min(max(best_kt, min_kt), max_kt)
        low_kt = self._limit_to_thrust(best_kt, max((1 - _PROBE_FRACTION) * best_kt, min_kt))
        high_kt = self._limit_to_thrust(best_kt, min((1 + _PROBE_FRACTION) * best_kt, max_kt))
        probes_kt = self._list_missing_probes(samples, best_kt, low_kt, high_kt, phase) if phase else []
        if not probes_kt:
            return SpeedChoice(best_kt, best_kt, "settled")
        goal_kt = min(probes_kt, key=lambda probe_kt: abs(probe_kt - self.ias_kt))
        max_step_kt = _MAX_STEP_FRACTION * self.ias_kt
        speed_kt = min(max(goal_kt, self.ias_kt - max_step_kt), self.ias_kt + max_step_kt)
        return SpeedChoice(min(max(speed_kt, min_kt), max_kt), best_kt, "exploring")

    def _build_point(self, ias_kt: float) -> OperatingPoint:
        return build_level_point(self.condition, ias_kt, self.temperature_c)

    def _limit_to_thrust(self, best_kt: float, probe_kt: float) -> float:
        """Return the speed nearest `probe_kt`, on the way from `best_kt`, that the thrust can hold."""
        speeds_kt = (probe_kt + (best_kt - probe_kt) * index / 10 for index in range(10))
        return next(
            (
                speed_kt
                for speed_kt in speeds_kt
                if not self.model.predict_throttle(self._build_point(speed_kt)) > _MAX_PROBE_THROTTLE
            ),
            best_kt,
        )

    def _list_missing_probes(
        self, samples: Sequence[Sample], best_kt: float, low_kt: float, high_kt: float, phase: SearchPhase
    ) -> list[float]:
        """Return those of `low_kt` and `high_kt` near which too little time was flown at this condition."""
        condition = self.condition
        nearby = [
            (ias_from_mach(point.mach, compute_pressure_ratio(point.altitude_ft)), sample.duration_s)
            for sample in samples
            if abs((point := sample.point).altitude_ft - condition.altitude_ft) < _MAX_ALTITUDE_DIFFERENCE_FT
            and abs(point.weight_lb / condition.weight_lb - 1) < _MAX_WEIGHT_DIFFERENCE_FRACTION
        ]
        ratio_sd = self.model.compute_ratio_sd(self._build_point(low_kt), self._build_point(high_kt))
        dwell_s = _UNCERTAIN_DWELL_S if phase == "exploring" and ratio_sd > _MAX_RATIO_SD else _MIN_DWELL_S
        tolerance_kt = (1 - _COVERAGE_FRACTIONS[phase]) * _PROBE_FRACTION * best_kt
        return [
            probe_kt
            for probe_kt, sign in ((low_kt, -1), (high_kt, 1))
            if sum(duration_s for ias_kt, duration_s in nearby if sign * (probe_kt - ias_kt) < tolerance_kt)
            < dwell_s
        ]
