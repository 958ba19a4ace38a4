import pytest
from hypothesis import given
from hypothesis import strategies as st

from sild.control.schedule import format_schedule, load_schedule
from sild.errors import InputError
from sild.studies.schedule_conversion import export_schedule, import_schedule
from sild.studies.schedules import (
    check_schedule,
    list_entries,
    open_schedule,
    show_schedule,
)
from tests.support.commands import run_sild, run_sild_json
from tests.support.table_cases import CASES

HEADER = "altitude_ft,weight_lb,kp,ki,kd,speed_kt\n"
ENTRY = st.fixed_dictionaries(
    {
        "altitude_ft": st.floats(500, 41_000),
        "weight_lb": st.floats(1e5, 2e5),
        "wind_kt": st.floats(0, 300),
        "wind_angle_deg": st.floats(0, 180),
        "kp": st.floats(0, 2),
        "ki": st.floats(0, 1),
        "kd": st.floats(0, 10),
    }
)


def import_text(directory, text):
    (directory / "in.csv").write_text(text)
    import_schedule(directory / "in.csv", directory / "out.json")
    return directory / "out.json"


@given(entries=st.lists(ENTRY, min_size=1, max_size=4, unique_by=lambda entry: entry["weight_lb"]))
def test_entries_round_trip_through_csv(tmp_path_factory, entries):
    directory = tmp_path_factory.mktemp("trip")
    (directory / "in.json").write_text(format_schedule({"aircraft": "b738"}, entries))
    export_schedule(directory / "in.json", directory / "table.csv")
    import_schedule(directory / "table.csv", directory / "out.json")
    assert list_entries(load_schedule(directory / "out.json")) == entries


@pytest.mark.parametrize("table", ["table.csv", "table.parquet"])
def test_like_keeps_the_fuel_model(tmp_path, table):
    export_schedule("b738", tmp_path / table)
    import_schedule(tmp_path / table, tmp_path / "out.json", like="b738")
    copy, shipped = load_schedule(tmp_path / "out.json"), open_schedule("b738")
    assert shipped.header.fuel and (copy.header.fuel, copy.outputs) == (
        shipped.header.fuel,
        shipped.outputs,
    )
    with pytest.raises(InputError, match="already exists"):
        export_schedule("b738", tmp_path / "out.json")


def test_a_typed_table_is_read_and_looked_up(tmp_path):
    text = "Mine\n\nAlt;Weight;Kp;Ki;Kd;IAS\n30000;120000;0,1;0,001;0;240\n34000;120000;0,2;0,001;0;250\n"
    (entry,) = show_schedule(import_text(tmp_path, text), altitude="FL310", weight="120000")["entries"]
    assert (entry["kp"], entry["speed_kt"]) == pytest.approx((0.125, 242.5))


@pytest.mark.parametrize(
    "text",
    [
        "altitude_ft,weight_lb,wind_kt,wind_angle_deg,kp,ki,kd,speed_kt\nFL350,65t,40 kts,90°,1,0,0,250kt",
        "Alt (metres);Weight (t);Wind (kts);Wind dir;Kp;Ki;Kd;Speed (knots)\n10668;65,0;40;90;1;0;0;250",
        'altitude_m,weight_kg,wind,wind_angle,kp,ki,kd,ias\n"35,000 ft","65,000",40,90,1,0,0,250',
        "FL,Mass [tonnes],Wind (m/s),Wind angle (°),P gain,Ki,Kd,IAS (km/h)\n350,65,20.57778,90,1,0,0,463",
        "Alt,Weight,Crosswind,Kp,Ki,Kd,KIAS\nm,kgs,knots,,,,\n10668,65000,-40,1,0,0,250",
        "alt;weight;wind;wind angle;kp;ki;kd;ias\nft;lb;kt;deg;;;;kt\n35.000;65.000 kg;40;90;1;0;0;250",
    ],
)
def test_a_unit_may_be_in_the_heading_or_the_cell(tmp_path, text):
    (entry,) = list_entries(load_schedule(import_text(tmp_path, text)))
    assert list(entry.values()) == pytest.approx([35_000, 143_300.47, 40, 90, 1, 0, 0, 250])


@pytest.mark.parametrize("heading", ["Wind (Bft)", "speed_fps", "wind_angle_rad", "TAS (kt)", "Mach x100"])
def test_a_column_in_an_unknown_unit_is_not_taken_as_absent(tmp_path, heading):
    with pytest.raises(InputError, match="is not understood; give it as"):
        import_text(tmp_path, f"altitude_ft,weight_lb,kp,ki,kd,{heading}\n30000,120000,0.1,0,0,2")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("30000,120000,-1,0,0,250", "line 2: kp = -1"),
        ("30000,120000,0.1,0,0,250\n30000,120000,0.2,0,0,250", "line 3 has the same condition as line 2"),
        ("30000,120000,0.1,0,0,250\n32000,120000,0.1,0,0,", "line 3: speed_kt is empty"),
        ("300,120000,0.1,0,0,250\n340,120000,0.1,0,0,250", "altitude_ft runs from 300 to 340.*flight_level"),
        ("30000,55000,0.1,0,0,250\n30000,70000,0.1,0,0,250", "weight_lb runs from 55000 to 70000.*weight_kg"),
        ("30000,65 st,0.1,0,0,250", "line 2, column weight_lb: '65 st' is not a number"),
    ],
)
def test_error_names_the_invalid_line(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        import_text(tmp_path, HEADER + rows)


def test_check_warns_of_a_speed_past_mmo_and_refuses_another_aircraft(tmp_path):
    path = import_text(tmp_path, HEADER + "30000,120000,0.1,0,0,250\n38000,120000,0.1,0,0,290")
    result = check_schedule(path)
    assert result["largest_steps"]["speed_kt"] == 40
    assert [warning[:36] for warning in result["warnings"]] == ["entries 2 (1 in all): the speed is o"]
    with pytest.raises(InputError, match="not 'f900'"):
        check_schedule(path, "f900")


def test_mach_and_headwind_are_imported(tmp_path):
    result = import_schedule(CASES / "schedule-mach.csv", tmp_path / "out.json")
    entries = list_entries(load_schedule(tmp_path / "out.json"))
    # By the compressible pitot equation, at the standard atmosphere's 287.4 and 216.6 hPa.
    assert [entry["speed_kt"] for entry in entries] == pytest.approx([273.0, 252.5], abs=0.3)
    assert [(entry["wind_kt"], entry["wind_angle_deg"]) for entry in entries] == [(80, 0), (80, 0)]
    assert result["ignored_columns"] == []


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("Headwind (kts)", "-30", (30, 180)),
        ("Tail wind", "30", (30, 180)),
        ("headwind,tailwind", "0,0", (0, 0)),
        ("headwind,crosswind", "30,-40", (50, 53.130)),
        ("wind,wind angle,headwind", "60,60,30", (60, 60)),
    ],
)
def test_wind_components_become_speed_and_angle(tmp_path, headings, cells, expected):
    path = import_text(tmp_path, f"alt,weight,kp,ki,kd,{headings}\n30000,120000,0.1,0,0,{cells}")
    (entry,) = list_entries(load_schedule(path))
    assert (entry["wind_kt"], entry["wind_angle_deg"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("ias,mach", "230,0.78"), ("headwind,tailwind", "30,-30"), ("wind,wind angle,headwind", "60,180,30")],
)
def test_contradictory_columns_are_rejected(tmp_path, headings, cells):
    with pytest.raises(InputError, match=r"line 2: .*keep one"):
        import_text(tmp_path, f"alt,weight,kp,ki,kd,{headings}\n30000,120000,0.1,0,0,{cells}")


def test_import_command_lists_ignored_columns(tmp_path):
    (tmp_path / "in.csv").write_text("alt,weight,kp,ki,kd,TAS,Author\n30000,120000,0.1,0,0,450,me")
    command = "schedule", "import", tmp_path / "in.csv", "--out", tmp_path / "out.json"
    assert "'TAS' is not understood" in run_sild(*command, status=2).stderr
    assert run_sild_json(*command, "--ignore-column", "tas")["ignored_columns"] == ["TAS", "Author"]
