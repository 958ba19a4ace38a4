"""A budget model: its predictors, the one selected for each set of available inputs, and its file."""

from pathlib import Path
from typing import Literal

import numpy as np
import orjson
import polars as pl
from pydantic import Field, ValidationError
from threadpoolctl import threadpool_limits

from sild.budget.arrays import Floats, StoredModel
from sild.budget.equations import MONTH_SINE, NOMINAL
from sild.budget.features import INPUT_TRANSFORMS
from sild.budget.intervals import Interval
from sild.budget.linear import Linear
from sild.budget.mixed import Mixed
from sild.budget.training_domain import TrainingDomain
from sild.errors import InputError, build_validation_error
from sild.files import read_text, write_atomically

FORMAT = 1
KIND = "budget-model"
MAX_BYTES = 64 << 20
SIMPLIFIED = "-simplified"

# Accuracy depends on which of these kinds of input a row gives.
INPUT_KINDS = {
    "aircraft": ("aircraft",),
    "seats": ("seats",),
    "load": ("zfw_kg", "payload_kg"),
    "time": ("flight_time_min",),
    "conditions": ("wind_kt", "isa_dev_c", "perf_pct", "maclaw_pct"),
}


class Predictors(StoredModel):
    """The training domain and the fitted regressors."""

    domain: TrainingDomain
    mixed: Mixed | None = None
    linear: dict[str, Linear] = Field(default_factory=dict)

    def prepare_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Impute distance and aircraft, and add the columns that the intervals depend on."""
        frame = self.domain.impute_inputs(frame)
        return frame.with_columns(
            new_airport_count=self.domain.count_new_airports(frame),
            log_extrapolation=self.domain.compute_log_extrapolation(frame),
            is_unlocated=(pl.col("great_circle_km").is_null() & self.domain.located).cast(pl.Float64),
        )

    def predict(self, name: str, frame: pl.DataFrame) -> Floats:
        """Return the fuel in kg for one flight of each row, by the predictor `name`."""
        if name == "mixed" and self.mixed:
            return self.mixed.predict(frame)
        return self.linear[name.removesuffix(SIMPLIFIED)].predict(frame, name.endswith(SIMPLIFIED))

    def list_modeled_inputs(self, name: str, aircraft: str) -> set[str]:
        """Return the inputs whose value the predictor `name` takes into account for `aircraft`."""
        ranges = self.domain.input_ranges[aircraft]
        # The fit assumes a constant input's value, and any other value is flagged as outside its range.
        constants = {column for column, bounds in ranges.items() if bounds.low == bounds.high}
        if name == "mixed" and self.mixed:
            month = {"month"} if self.mixed.route_features.months else set()
            return (self.mixed.imputer.regressions.keys() & ranges.keys()) | constants | month
        inputs = set(self.linear[name.removesuffix(SIMPLIFIED)].fleets[aircraft].inputs)
        if name.endswith(SIMPLIFIED):
            inputs -= NOMINAL.keys()
        return {"month" if column == MONTH_SINE else column for column in inputs} | constants


class PredictorChoice(StoredModel):
    """The predictor and interval for rows that are missing the kinds of input in `lacking`."""

    lacking: list[str]
    predictor: str
    interval: Interval
    # Each candidate's mean error in a route's total.
    held_out_error_pct: dict[str, float] = Field(default_factory=dict)


class TrainingSummary(StoredModel):
    """Counts of the flights that a model was fitted to."""

    rows: int
    flights: float
    routes: int
    pairs: int
    left_out: dict[str, int]
    summed_columns: list[str]
    unlocated_rows: int  # fitted by their distance alone, as an end has no known position


class Model(StoredModel):
    """A fitted or published budget model."""

    kind: Literal["budget-model"] = "budget-model"
    format: int = FORMAT
    name: str
    training: TrainingSummary | None = None
    input_kinds: list[str] = Field(default_factory=list)
    choices: list[PredictorChoice]  # indexed by a bit for each of `input_kinds` that a row lacks
    predictors: Predictors

    def predict_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return the imputed rows with `choice`, and `predicted_kg` for one flight."""
        # An input that the fitted flights never had carries no information, and must not narrow the interval.
        fitted_inputs = {
            name for input_ranges in self.predictors.domain.input_ranges.values() for name in input_ranges
        }
        bits = (
            pl.all_horizontal(pl.col(fitted_inputs & {*INPUT_KINDS[kind]} or INPUT_KINDS[kind]).is_null())
            * (1 << bit)
            for bit, kind in enumerate(self.input_kinds)
        )
        frame = self.predictors.prepare_rows(frame.with_columns(choice=pl.sum_horizontal(pl.lit(0), *bits)))
        names = np.array([choice.predictor for choice in self.choices])
        predicted_kg = np.empty(len(frame))
        with threadpool_limits(1):  # the matrices are narrow, so more threads only add contention
            for name in np.unique(names):
                if (rows := (names == name)[frame["choice"].to_numpy()]).any():
                    predicted_kg[rows] = self.predictors.predict(name, frame.filter(rows))
        return frame.with_columns(predicted_kg=predicted_kg)

    def list_unmodeled_notes(self, rows: pl.DataFrame) -> list[pl.Expr]:
        """Return expressions that flag, in rows from `predict_rows`, each given input that had no effect."""
        groups = rows.select("choice", "aircraft").unique().rows()
        notes: list[pl.Expr] = []
        for column in (*INPUT_TRANSFORMS, "month"):
            unmodeled_groups = [
                (pl.col("choice") == choice) & (pl.col("aircraft") == aircraft)
                for choice, aircraft in groups
                if column not in self.predictors.list_modeled_inputs(self.choices[choice].predictor, aircraft)
            ]
            if unmodeled_groups and rows[column].count():
                is_unused = pl.col(column).is_not_null() & pl.any_horizontal(unmodeled_groups)
                notes.append(pl.when(is_unused).then(pl.lit(f"{column} not in model")))
        return notes

    def compute_log_half_width(self, estimated: pl.DataFrame) -> Floats:
        """Return the interval's half-width, in log fuel, for each row from `predict_rows`."""
        choice, widths = estimated["choice"].to_numpy(), np.empty(len(estimated))
        for index in np.unique(choice):
            widths[choice == index] = self.choices[index].interval.compute_log_half_width(
                estimated.filter(choice == index)
            )
        return widths

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, atomically."""
        write_atomically(path, self.model_dump_json().encode() + b"\n")


def read_model(path: Path) -> Model:
    """Load and validate a model file."""
    try:
        stored = orjson.loads(read_text(path, "budget model", MAX_BYTES))
    except orjson.JSONDecodeError:
        stored = None
    if not isinstance(stored, dict) or stored.get("kind") != KIND:
        raise InputError(f"{path} is not a budget model, or is corrupt; make one with `sild budget fit`")
    if stored.get("format") != FORMAT:
        raise InputError(
            f"budget model {path} has format {stored.get('format')!r:.20}, and this sild reads format "
            f"{FORMAT}; upgrade sild, or fit the model again"
        )
    try:
        return Model.model_validate(stored)
    except ValidationError as error:
        raise build_validation_error(f"budget model {path}", error) from None
