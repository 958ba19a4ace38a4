"""Choosing cruise levels and steps, by dynamic programming over the stages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sild.performance.planning.stages import Progress, Stage, StageFlight, StageModel, find_crossing
from sild.performance.planning.strategy import Level
from sild.performance.planning.targets import MAX_STEP_FT
from sild.performance.planning.track import Track
from sild.performance.planning.trajectory import TrajectoryPoint

_MAX_RVSM_LEVEL_FT = 41_000  # above it, levels of one direction are 4,000 ft apart
_STEP_PENALTY_NM = 0.5  # a step must save the fuel of this much cruise
_DESCENT_FT_PER_NM = 250.0


def list_flight_levels_ft(track: Track, max_level_ft: float) -> list[float]:
    """Return odd thousands of feet for a mean true course from 0 to 179 degrees, and otherwise even ones."""
    is_eastbound = track.compute_course_deg(0.0, track.length_nm) < 180.0
    levels_ft = [
        *range(3000 if is_eastbound else 2000, _MAX_RVSM_LEVEL_FT + 1, 2000),
        *range(45_000 if is_eastbound else 43_000, int(max_level_ft) + 1, 4000),
    ]
    return [float(level_ft) for level_ft in levels_ft if track.min_level_ft <= level_ft <= max_level_ft]


class _Label(NamedTuple):
    """The best way found to a level at the end of a stage."""

    progress: Progress
    levels: tuple[Level, ...]
    ready_nm: float  # where the aircraft is established at the level
    penalty_lb: float = 0.0
    flight: StageFlight | None = None  # in the last stage


class LevelSearch:
    """`climb` and `descent` are the points of a climb to, and a descent from, the highest of `levels_ft`."""

    def __init__(
        self,
        model: StageModel,
        levels_ft: Sequence[float],
        climb: Sequence[TrajectoryPoint],
        descent: Sequence[TrajectoryPoint],
        is_single_level: bool,
    ) -> None:
        self._model, self._levels_ft, self._climb, self._descent = model, levels_ft, climb, descent
        self._is_single_level = is_single_level
        self._entries: dict[float, Progress | None] = {}
        self._tops: dict[float, TrajectoryPoint | None] = {}

    def _get_entry(self, level_ft: float) -> Progress | None:
        if level_ft not in self._entries:
            first = self._climb[0]
            point = first if level_ft < first.altitude_ft else find_crossing(self._climb, level_ft)
            self._entries[level_ft] = point and Progress.from_point(point)
        return self._entries[level_ft]

    def _get_top_of_descent(self, level_ft: float) -> TrajectoryPoint | None:
        if level_ft not in self._tops:
            self._tops[level_ft] = find_crossing(self._descent, level_ft)
        return self._tops[level_ft]

    def _list_stage_levels_ft(self, stage: Stage) -> tuple[list[float], bool]:
        """Return the levels inside the constraints, and whether the constraints force one."""
        window = self._model.corridor.get_window(stage.start_nm)
        levels_ft = [level_ft for level_ft in self._levels_ft if window.floor_ft <= level_ft <= window.cap_ft]
        if window.floor_ft == window.cap_ft or not levels_ft:
            return [window.clamp_altitude_ft(self._levels_ft[-1])], True
        return levels_ft, False

    def _iter_sources(
        self, stage: Stage, level_ft: float, labels: dict[float, _Label], allowed_ft: Sequence[float]
    ) -> Iterator[_Label]:
        """Yield the ways to be at `level_ft` in `stage`: staying, ending the climb, or a step."""
        if level_ft in labels:
            yield labels[level_ft]
        entry = self._get_entry(level_ft)
        if entry and stage.start_nm <= entry.distance_nm < stage.end_nm:
            drop_ft = entry.altitude_ft - level_ft
            if drop_ft <= MAX_STEP_FT + 100.0 or level_ft == allowed_ft[-1]:
                ready_nm = entry.distance_nm + drop_ft / _DESCENT_FT_PER_NM
                yield _Label(entry, (Level(self._climb[0].distance_nm, level_ft),), ready_nm)
        window = self._model.corridor.get_window(stage.start_nm)
        for previous_ft, label in labels.items():
            is_free_step = 0.0 < abs(level_ft - previous_ft) <= MAX_STEP_FT and not self._is_single_level
            is_forced_step = not window.floor_ft <= previous_ft <= window.cap_ft
            if is_forced_step or (is_free_step and label.ready_nm <= stage.start_nm):
                yield label

    def _start_level(self, label: _Label, flight: StageFlight) -> _Label | None:
        """Add a step if `label` is at another level. It counts as an instant change at its middle."""
        previous, start_nm = label.flight, flight.stage.start_nm
        if previous is None or previous.altitude_ft == flight.altitude_ft:
            return label
        levels = (*label.levels, Level(start_nm, flight.altitude_ft))
        length_nm = flight.compute_step_nm(previous)
        if previous.altitude_ft > self._model.corridor.get_window(start_nm).cap_ft:
            start_nm -= length_nm  # the descent ends at the constraint
            if label.ready_nm > start_nm and previous.altitude_ft > flight.altitude_ft + MAX_STEP_FT:
                return None
        return _Label(
            previous.fly_to(label.progress, start_nm + length_nm / 2),
            levels,
            start_nm + length_nm,
            label.penalty_lb + _STEP_PENALTY_NM * flight.cruise.flow_pph / flight.cruise.tas_kt,
        )

    def _find_best_label(
        self, stage: Stage, level_ft: float, sources: Sequence[_Label], is_forced: bool
    ) -> _Label | None:
        """Return the best label at the end of `stage`; or at the track's end, if the descent starts in it."""
        model, top = self._model, self._get_top_of_descent(level_ft)
        flight = model.find_flight(stage, level_ft, sources[0].progress)
        if not (flight.cruise.has_margin or is_forced):
            return None
        labels = filter(None, (self._start_level(source, flight) for source in sources))
        if top is None or top.distance_nm > stage.end_nm:
            reference_lb = sources[0].progress.weight_lb
            results = [(flight.fly_to(label.progress, stage.end_nm), label) for label in labels]
        else:
            reference_lb = model.last.weight_lb
            results = [
                (flight.fly_to_end(label.progress, top, self._descent[-1]), label)
                for label in labels
                if label.ready_nm <= top.distance_nm
            ]
        if not results:
            return None
        progress, label = min(
            results, key=lambda item: model.compute_cost_lb(item[0], reference_lb) + item[1].penalty_lb
        )
        return label._replace(progress=progress, flight=flight)

    def rank_levels(self, stage_count: int) -> list[tuple[Level, ...]]:
        """Return the best sequence that ends at each level, cheapest first. It is empty if no level fits."""
        model = self._model
        labels: dict[float, _Label] = {}
        finished: list[_Label] = []
        for stage in model.list_stages(stage_count):
            allowed_ft, is_forced = self._list_stage_levels_ft(stage)
            next_labels = {}
            for level_ft in allowed_ft:
                sources = list(self._iter_sources(stage, level_ft, labels, allowed_ft))
                if sources and (label := self._find_best_label(stage, level_ft, sources, is_forced)):
                    top = self._get_top_of_descent(level_ft)
                    if top and top.distance_nm <= stage.end_nm:
                        finished.append(label)
                    else:
                        next_labels[level_ft] = label
            labels = next_labels
        finished.sort(key=lambda label: model.compute_cost_lb(label.progress, 0.0) + label.penalty_lb)
        return [label.levels for label in finished]
