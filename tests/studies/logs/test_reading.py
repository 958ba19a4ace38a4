"""Logs as recorders and people save them give the clean log's result, or a message. All are synthetic."""

from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sild
from sild.errors import InputError
from tests.support.flight_logs import ZERO_FUEL_WEIGHT_LB, build_synthetic_log

LOG = build_synthetic_log()
KG_PER_LB = 0.45359237
TIME, ALTITUDE, TAS, WEIGHT, FLOW, TEMPERATURE = map(pl.col, LOG.columns)
ROW = pl.int_range(pl.len())
# It crosses midnight, the end of a month and the end of a year.
TIMESTAMP = datetime(2024, 12, 31, 23, 50) + pl.duration(seconds=TIME)
TRIP_FUEL_LB = np.trapezoid(LOG["fuel_flow_pph"], LOG["time_s"]) / 3600
MACH = TAS / (38.96785 * (TEMPERATURE + 273.15).sqrt())
PRESSURE = (1 - 6.875586e-6 * ALTITUDE) ** 5.25588
CAS = 661.4786 * (5 * ((((1 + 0.2 * MACH**2) ** 3.5 - 1) * PRESSURE + 1) ** (2 / 7) - 1)).sqrt()


def replace_column(name, columns):
    return LOG.with_columns(**columns).drop({name} - set(columns))


def assert_clean_result(result, tolerance=0.002):
    assert result["measured_fuel_lb"] == pytest.approx(TRIP_FUEL_LB, rel=tolerance)
    assert result["trip_fuel_lb"] == pytest.approx(TRIP_FUEL_LB, rel=tolerance)
    assert result["minute_error_pct"] < 1


EQUIVALENT_COLUMNS = {
    "meters": ("altitude_ft", {"Pressure altitude (m)": ALTITUDE * 0.3048}),
    "km/h": ("tas_kt", {"TAS [km/h]": TAS * 1.852}),
    "calibrated airspeed": ("tas_kt", {"CAS": CAS}),
    "mach": ("tas_kt", {"Mach": MACH}),
    "temperature from two speeds": ("temperature_c", {"ias_kt": CAS}),
    "tonnes": ("weight_lb", {"Gross weight (t)": WEIGHT * KG_PER_LB / 1000}),
    "kg/h": ("fuel_flow_pph", {"Fuel flow (kg/h)": FLOW * KG_PER_LB}),
    "kg/s": ("fuel_flow_pph", {"fuel_flow_kg_s": FLOW * KG_PER_LB / 3600}),
    "numbered engines": ("fuel_flow_pph", {"FF1_pph": FLOW * 0.4, "FF2_pph": FLOW * 0.6}),
    "named engines": (
        "fuel_flow_pph",
        {f"{side} engine fuel flow (lb/h)": FLOW / 2 for side in ("Left", "Right")},
    ),
    "engines beside their total": ("fuel_flow_pph", {"FF 1 (lb/h)": FLOW / 2, "Total FF (lb/h)": FLOW}),
    "engines in alternate rows": (
        "fuel_flow_pph",
        {f"Eng {number + 1} FF (pph)": pl.when(number == ROW % 2).then(FLOW / 2) for number in (0, 1)},
    ),
    "fahrenheit": ("temperature_c", {"OAT (°F)": TEMPERATURE * 1.8 + 32}),
    "kelvin": ("temperature_c", {"SAT (K)": TEMPERATURE + 273.15}),
    "minutes": ("time_s", {"Time (min)": TIME / 60}),
    "milliseconds": ("time_s", {"time_ms": TIME * 1000}),
    "serial date": ("time_s", {"Time": 45_657.99 + TIME / 86_400}),
    "time spike": ("time_s", {"time_s": pl.when(ROW == 500).then(0).otherwise(TIME)}),
    "unused fuel with no unit": ("time_s", {"time_s": TIME, "FQTY_1": WEIGHT / 20}),
    "epoch milliseconds": ("time_s", {"timestamp": TIMESTAMP.dt.epoch("ms")}),
    **{
        time_format: ("time_s", {"Time": TIMESTAMP.dt.strftime(time_format)})
        for time_format in (
            "%Y-%m-%dT%H:%M:%S%.3f+01:00",
            "%d.%m.%Y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%H:%M:%S",
            "%H%M%S",
            "%Y%m%d%H%M%S",
            "%Y-%m-%d %H:%M:%S%.3fZ",
        )
    },
}


@pytest.mark.parametrize("case", EQUIVALENT_COLUMNS)
def test_equivalent_column_gives_the_clean_result(predict_table, case):
    result, _ = predict_table(replace_column(*EQUIVALENT_COLUMNS[case]))
    assert_clean_result(result)
    assert (result["airborne_time_s"], result["flow_factor"]) == (pytest.approx(1800), 1)


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_typed_timestamps_are_read(synthetic_model, tmp_path, suffix):
    table, path = replace_column("time_s", {"timestamp": TIMESTAMP}), tmp_path / f"log{suffix}"
    table.write_parquet(path) if suffix == ".parquet" else table.write_excel(path)
    assert_clean_result(sild.predict(synthetic_model, path))


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("time_s", {"Time": TIMESTAMP.dt.strftime("%m/%d/%Y %H:%M")}, "31 distinct times.*lost its seconds"),
        ("time_s", {"Time": pl.lit("1.73569E+09")}, "lost its seconds"),
        ("altitude_ft", {"Altitude": ALTITUDE / 100}, "flight levels or feet"),
    ],
)
def test_ambiguous_column_is_rejected(predict_table, name, columns, message):
    with pytest.raises(InputError, match=message):
        predict_table(replace_column(name, columns))


def test_mapping_gives_headings_units_and_sums(predict_table):
    table = LOG.select(
        Zeit=TIME / 60,
        Höhe=ALTITUDE * 0.3048,
        V=TAS,
        Tank=(WEIGHT - ZERO_FUEL_WEIGHT_LB) * KG_PER_LB,
        A=FLOW * KG_PER_LB / 0.8 / 2,
        B=FLOW * KG_PER_LB / 0.8 / 2,
        Luft=TEMPERATURE * 1.8 + 32,
    )
    mapping = f"""
        zero_fuel_weight = "{ZERO_FUEL_WEIGHT_LB * KG_PER_LB}kg"
        decimal = ","
        fuel_kg_per_litre = 0.8
        [columns]
        time_s = {{ column = "Zeit", unit = "min" }}
        altitude_ft = {{ column = "Höhe", unit = "m" }}
        tas_kt = "V"
        fuel_lb = {{ column = "Tank", unit = "kg" }}
        fuel_flow_pph = {{ column = ["A", "B"], unit = "l/h" }}
        temperature_c = {{ column = "Luft", unit = "F" }}
    """
    assert_clean_result(predict_table(table.write_csv(separator=";", decimal_comma=True), mapping)[0])


def format_data_txt(columns):
    """X-Plane right-aligns each cell, ends each line with a bar, and repeats the header for a new flight."""
    rows = LOG.select(**columns).rows()
    header = "".join(f"{heading:>14} |" for heading in columns)
    lines = ["".join(f"{value:14.5f} |" for value in row) for row in rows]
    return " \r\n".join(["", header, *lines[:500], "", header, *lines[500:], lines[-1][:40]])


@pytest.mark.parametrize("version", [11, 12])
def test_xplane_data_txt_is_read(predict_table, tmp_path, version):
    columns = {
        "_real,_time": TIME * 0.5,
        "_totl,_time": TIME + 40,
        "_Vind,_kias": CAS,
        "_Vind,_keas": CAS * 0.9,
    }
    columns |= {"Vtrue,_ktas": TAS, "AMtmp,_degC": TEMPERATURE, "_flap,postn": TIME * 0}
    if version == 11:
        columns |= {"AMprs,_inHG": PRESSURE * 29.92126, "__alt,ftmsl": ALTITUDE * 1.1, "curnt,___lb": WEIGHT}
        columns["FF__1,gal/h"] = FLOW / 6.01
    else:
        columns |= {"___CG,ftMSL": ALTITUDE * 1.1, "p-alt,ftMSL": ALTITUDE, "gross,___lb": WEIGHT * 1.4}
        columns |= {"total,___lb": WEIGHT, "FF__1,_lb/h": FLOW / 2, "FF__2,_lb/h": FLOW / 2}
    assert_clean_result(predict_table(format_data_txt(columns))[0])
    assert sild.fit(tmp_path / "log.csv")["logs"][0]["minute_error_pct"] < 1
    del columns["_totl,_time"]
    with pytest.raises(InputError, match=r"no column _totl,_time.*Data Output"):
        predict_table(format_data_txt(columns))


def test_spikes_and_sentinels_are_left_out(predict_table):
    def corrupt_column(column, period, value):
        return pl.when(ROW % period == 0).then(value).otherwise(column).alias(column.meta.output_name())

    spiked = LOG.with_columns(
        corrupt_column(ALTITUDE, 97, ALTITUDE + 8192),
        corrupt_column(TAS, 89, 0.0),
        corrupt_column(WEIGHT, 83, -9999.0),
        corrupt_column(FLOW, 79, FLOW + 16_384),
        corrupt_column(TEMPERATURE, 73, None),
    )
    result, rows = predict_table(spiked)
    assert_clean_result(result, 0.004)
    assert rows["airborne"].all() and "spikes" in result["notes"][0]


def test_airspeed_dropout_is_not_a_landing(predict_table):
    result, rows = predict_table(LOG.with_columns(TAS * ~TIME.is_between(800, 900)))
    assert result["trip_fuel_lb"] == pytest.approx(TRIP_FUEL_LB, rel=0.002)
    assert rows["airborne"].all()


def test_reposition_is_not_a_climb_or_an_acceleration(predict_table):
    cruise = LOG.filter(TIME.is_between(760, 1090)).drop("fuel_flow_pph")
    is_late = TIME > 900
    for jumped in cruise.with_columns(ALTITUDE - 4000 * is_late), cruise.with_columns(TAS - 60 * is_late):
        flow_pph = predict_table(jumped)[1]["predicted_fuel_flow_pph"]
        assert flow_pph.max() / flow_pph.min() < 1.25


@pytest.mark.parametrize("row_count", [1, 2, 3])
def test_a_few_rows_are_predicted(predict_table, row_count):
    rows = predict_table(LOG.filter(TIME >= 900).head(row_count))[1]
    assert rows["predicted_fuel_flow_pph"].to_list() == pytest.approx(
        rows["fuel_flow_pph"].to_list(), rel=0.01
    )


def test_gap_counts_in_the_trip_but_not_in_the_errors(predict_table):
    result, _ = predict_table(LOG.filter(~TIME.is_between(800, 1000, "none")))
    gap_lb = LOG.filter(TIME.is_between(800, 1000))["fuel_flow_pph"].mean() * 200 / 3600
    assert result["trip_fuel_lb"] == pytest.approx(TRIP_FUEL_LB, rel=0.002)
    assert result["measured_fuel_lb"] == pytest.approx(TRIP_FUEL_LB - gap_lb, rel=0.003)
    assert "gaps" in result["notes"][0]


@pytest.mark.parametrize("offset_s", [0, 1802, 86_400])
def test_two_flights_in_one_file_are_separate_legs(predict_table, offset_s):
    result, rows = predict_table(pl.concat([LOG, LOG.with_columns(TIME + offset_s)]))
    assert result["trip_fuel_lb"] == pytest.approx(2 * TRIP_FUEL_LB, rel=0.002)
    first, second = np.split(rows["predicted_fuel_flow_pph"].to_numpy(), 2)
    assert first == pytest.approx(second, rel=1e-4)


@pytest.mark.parametrize("table", [LOG.reverse(), LOG.sample(fraction=1, shuffle=True, seed=0)])
def test_unordered_rows_keep_their_order(predict_table, table):
    rows = predict_table(table)[1]
    assert rows["time_s"].to_list() == table["time_s"].to_list()
    assert rows.sort("time_s").equals(predict_table(LOG)[1])


@pytest.mark.parametrize("engine_count", [2, 4])
def test_flow_of_one_engine_is_found_from_the_weight(predict_table, engine_count):
    result, _ = predict_table(LOG.with_columns(FLOW / engine_count))
    assert_clean_result(result)
    assert result["flow_factor"] == engine_count and f"1 engine in {engine_count}" in result["notes"][0]


def test_flow_factor_replaces_the_check(predict_table):
    assert_clean_result(predict_table(LOG.with_columns(FLOW / 6), "flow_factor = 6")[0])


def test_constant_weight_is_not_checked(predict_table):
    assert_clean_result(predict_table(LOG.with_columns(WEIGHT.mean()))[0], 0.005)


@pytest.mark.parametrize(
    ("table", "mapping", "message"),
    [
        (LOG.with_columns(FLOW * KG_PER_LB), None, "falls by 2.20 times"),
        (LOG.with_columns(WEIGHT * KG_PER_LB), None, "falls by 0.45 times"),
        (LOG.with_columns(WEIGHT * KG_PER_LB).drop("fuel_flow_pph"), None, "check the unit of the weight"),
        (LOG.with_columns(ALTITUDE * 0.3048, ias_kt=CAS), None, "what ias_kt and altitude_ft imply"),
        (LOG.with_columns(TAS * 1.852), None, "supersonic"),
        (LOG.with_columns(TIME * 1000), None, "check the unit of time_s"),
        (LOG.with_columns(TAS * 0), None, "no airborne time"),
        (LOG.with_columns(ALTITUDE + 70_000), None, "most values of altitude_ft"),
        (LOG.rename({"fuel_flow_pph": "fuelflow"}), None, "has no unit.*--mapping"),
        (LOG.rename({"weight_lb": "weight"}), None, "has no unit"),
        (LOG.rename({"fuel_flow_pph": "FF (gal/h)"}), None, "is not understood"),
        (LOG.drop("tas_kt"), None, "no values of ias_kt or tas_kt or mach"),
        (LOG.drop("weight_lb"), None, "no values of weight_lb or fuel_lb"),
        (LOG.with_columns(time_s=pl.lit("12:30")), None, "line 2, column time_s: '12:30' is not a time"),
        (LOG.rename({"weight_lb": "fuel_lb"}), None, "give --zero-fuel-weight"),
        (LOG, "columns.speed = 'V'", "columns.speed is not known"),
        (LOG, "columns.tas_kt = 'V'", "has no column V"),
        (LOG, "columns.tas_kt = ['A', 'B']", "cannot be a sum"),
        (LOG, "columns.fuel_lb = ['A', 'A']", "listed twice"),
        (LOG, "columns.weight_lb = { column = 'A', unit = 'stone' }", "unit 'stone' is not valid"),
        (LOG, "zero_fuel_weight = 'heavy'", "zero_fuel_weight"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_log_is_rejected_with_its_cause(predict_table, table, mapping, message):
    with pytest.raises(InputError, match=message):
        predict_table(table, mapping)


CORRUPTIONS = st.tuples(
    st.sampled_from(LOG.columns),
    st.integers(0, 79),
    st.integers(1, 80),
    st.sampled_from([None, 0.0, -1.0, -9999.0, 1e-9, 30.0, 700.0, 60_000.0, 1e12, 1e300]),
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=15)
@given(st.lists(CORRUPTIONS, min_size=1, max_size=3))
def test_corrupt_log_gives_finite_flows_or_a_message(synthetic_model, tmp_path_factory, corruptions):
    table, directory = LOG[400:480], tmp_path_factory.mktemp("corrupt")
    for name, first_row, row_count, value in corruptions:
        is_corrupt = ROW.is_between(first_row, first_row + row_count - 1)
        table = table.with_columns(pl.when(is_corrupt).then(value).otherwise(name).alias(name))
    table.write_csv(directory / "log.csv")
    with suppress(InputError):
        assert sild.fit(directory / "log.csv")["logs"][0]["measured_fuel_lb"] > 0
    with suppress(InputError):
        sild.predict(synthetic_model, directory / "log.csv", directory / "out.csv")
        flow_pph = pl.read_csv(directory / "out.csv", infer_schema_length=None)["predicted_fuel_flow_pph"]
        assert flow_pph.is_between(1, 1e6).all(ignore_nulls=False)
