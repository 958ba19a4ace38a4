"""Accuracy and speed of `sild fit` and `sild predict` on logs. Run as `python -m tests.benchmarks logs`.

OpenAP and Poll-Schumann are measured too if `openap` and `pycontrails` are installed.
"""

import tempfile
from importlib.util import find_spec
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl

import sild
from sild.flight.units import KG_PER_LB, MPS_PER_KT
from sild.studies.logs.evaluation import Prediction, compute_errors
from sild.studies.logs.flight_log import load_flight_log
from sild.studies.logs.mapping import load_log_mapping
from sild.studies.logs.resampling import smooth_series
from tests.benchmarks.process_timing import time_command
from tests.support.flight_logs import (
    A320_MAPPING,
    REGIONAL_JET_MAPPING,
    REGIONAL_JET_ZERO_FUEL_WEIGHT_KG,
    convert_regional_jet,
    fly_profile,
)

LOGS = Path(__file__).resolve().parents[3] / "shared" / "data" / "flight-logs"
A320, REGIONAL_JETS = LOGS / "a320.csv", [LOGS / f"regional-jet-{number}.csv" for number in (1, 2)]
ZERO_FUEL_WEIGHT_LB = REGIONAL_JET_ZERO_FUEL_WEIGHT_KG / KG_PER_LB
FOLD_COUNT, BLOCK_S = 3, 300


def print_errors(label, result):
    text = f"trip {result['trip_error_pct']:+6.2f}%  one minute {result['minute_error_pct']:5.2f}%"
    if "trip_fuel_lb" in result:
        text += f"  sd {result['trip_fuel_sd_lb'] / result['trip_fuel_lb']:.1%}"
    print(f"{label:<64} {text}", flush=True)


def measure_pair(label, directory, training, held_out, **options):
    sild.fit(training, directory / "model.json", force=True, **options)
    print_errors(
        f"{training.stem} -> {held_out.stem}, {label}", sild.predict(directory / "model.json", held_out)
    )


def measure_regional_jets(directory):
    for pair in permutations(REGIONAL_JETS):
        mapping = directory / "regional-jet.toml"
        measure_pair("mapping", directory, *pair, mapping=mapping, zero_fuel_weight_lb=ZERO_FUEL_WEIGHT_LB)
        measure_pair("mapping, estimated weight", directory, *pair, mapping=mapping)
        converted = [directory / path.name for path in pair]
        for label, dropped in ("converted", []), ("converted, no temperature", ["temperature_c"]):
            for path, copy in zip(pair, converted, strict=True):
                convert_regional_jet(path).drop(dropped).write_csv(copy)
            measure_pair(label, directory, *converted)


def predict_hidden_flow(directory, table, is_hidden):
    """Fit to the A320's flight without the flow of the hidden rows, and return every row's prediction."""
    table.with_columns(pl.when(~pl.Series(is_hidden)).then("fuelflow")).write_csv(directory / "training.csv")
    table.write_csv(directory / "whole.csv")
    sild.fit(
        directory / "training.csv", directory / "model.json", mapping=directory / "a320.toml", force=True
    )
    sild.predict(directory / "model.json", directory / "whole.csv", directory / "rows.parquet", force=True)
    return pl.read_parquet(directory / "rows.parquet")["predicted_fuel_flow_pph"].to_numpy() * KG_PER_LB


def compute_row_errors(predicted, measured):
    """An independent form of the errors, for rows at 1 Hz."""
    minutes = [
        values[: len(values) // 60 * 60].reshape(-1, 60).sum(axis=1) for values in (predicted, measured)
    ]
    return {
        "trip_error_pct": 100 * (predicted.sum() / measured.sum() - 1),
        "minute_error_pct": 100 * abs(minutes[0] / minutes[1] - 1).mean(),
    }


def measure_a320(directory):
    whole = pl.read_csv(A320, infer_schema_length=None)
    rows, measured = np.arange(whole.height), whole["fuelflow"].to_numpy()
    for label, table in (
        ("all columns", whole),
        ("no ground speed or roll", whole.drop("groundspeed", "roll")),
    ):
        folds, predicted = rows // BLOCK_S % FOLD_COUNT, np.zeros(whole.height)
        for fold in range(FOLD_COUNT):
            predicted[folds == fold] = predict_hidden_flow(directory, table, folds == fold)[folds == fold]
        print_errors(f"a320, held-out 5-minute blocks, {label}", compute_row_errors(predicted, measured))
    is_late = rows >= whole.height // 2
    is_descent = rows > np.flatnonzero(whole["altitude"].to_numpy() > whole["altitude"].max() - 200)[-1]
    for label, is_hidden in ("second half", is_late), ("first half", ~is_late), ("descent", is_descent):
        predicted = predict_hidden_flow(directory, whole, is_hidden)
        print_errors(f"a320, held-out {label}", compute_row_errors(predicted[is_hidden], measured[is_hidden]))


def predict_openap_kg_s(aircraft_type, time_s, altitude_ft, tas_kt, temperature_k, mass_kg):
    from openap import FuelFlow, prop

    if aircraft_type.lower() not in prop.available_aircraft():
        return None
    climb_fpm, acceleration_mps2 = (
        60 * np.gradient(altitude_ft, time_s),
        np.gradient(tas_kt * MPS_PER_KT, time_s),
    )
    return FuelFlow(aircraft_type).enroute(mass_kg, tas_kt, altitude_ft, climb_fpm, acceleration_mps2)


def predict_poll_schumann_kg_s(aircraft_type, time_s, altitude_ft, tas_kt, temperature_k, mass_kg):
    from pycontrails.models.ps_model import PSFlight

    model = PSFlight()
    flow_kg_s = model.calculate_aircraft_performance(
        aircraft_type=aircraft_type,
        altitude_ft=altitude_ft,
        air_temperature=temperature_k,
        time=(1000 * time_s).astype("datetime64[ms]"),
        true_airspeed=tas_kt * MPS_PER_KT,
        aircraft_mass=mass_kg,
        engine_efficiency=None,
        fuel_flow=None,
        thrust=None,
        q_fuel=43.13e6,
        correct_fuel_flow=True,
        engine_deterioration_factor=model.params["engine_deterioration_factor"],
    ).fuel_flow
    return np.interp(time_s, time_s[np.isfinite(flow_kg_s)], flow_kg_s[np.isfinite(flow_kg_s)])


def measure_peers(directory):
    """They get sild's airborne rows and smoothing, and are scored by the same function."""
    cases = [(A320, "A320", "a320.toml"), *((path, "RJ1H", "regional-jet.toml") for path in REGIONAL_JETS)]
    for package, predict_kg_s in ("openap", predict_openap_kg_s), ("pycontrails", predict_poll_schumann_kg_s):
        if not find_spec(package):
            print(f"skipped: {package} is not installed")
            continue
        for path, aircraft_type, mapping in cases:
            (track,) = load_flight_log(path, load_log_mapping(directory / mapping), True).build_tracks(
                ZERO_FUEL_WEIGHT_LB
            )
            time_s = track.leg.time_s
            altitude_ft, tas_kt, temperature_c, weight_lb = (
                smooth_series(track.leg.channels[name])
                for name in ("altitude_ft", "tas_kt", "temperature_c", "weight_lb")
            )
            flow_kg_s = predict_kg_s(
                aircraft_type, time_s, altitude_ft, tas_kt, temperature_c + 273.15, weight_lb * KG_PER_LB
            )
            if flow_kg_s is not None:
                flow_pph = np.interp(track.time_s, time_s, flow_kg_s) * 3600 / KG_PER_LB
                print_errors(
                    f"{package} {aircraft_type} on {path.stem}", compute_errors([Prediction(track, flow_pph)])
                )


def measure_simulated(directory):
    fly_profile(directory / "fl300-64t", 24_000, 30_000, 140_000, 260, turbulence="light")
    fly_profile(directory / "fl340-57t", 27_000, 34_000, 125_000, 250, turbulence="light", seed=3)
    fly_profile(directory / "fl180-70t", 10_000, 18_000, 155_000, 270, turbulence="light", seed=5)
    for name in "fl340-57t", "fl180-70t":
        measure_pair("simulated", directory, directory / "fl300-64t", directory / name)


def measure_speed(directory):
    for _ in range(3):
        time_command("fit, a320.csv of 3.3 h", f"fit {A320} --mapping a320.toml --out a320.json", directory)
    time_command("predict, a320.csv of 3.3 h", f"predict a320.json {A320} --out a320-rows.csv", directory)


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "a320.toml").write_text(A320_MAPPING)
        (directory / "regional-jet.toml").write_text(REGIONAL_JET_MAPPING)
        if LOGS.is_dir():
            for measure in measure_speed, measure_regional_jets, measure_a320, measure_peers:
                measure(directory)
        else:
            print(f"skipped: {LOGS} is absent")
        measure_simulated(directory)


if __name__ == "__main__":
    main()
