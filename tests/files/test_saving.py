"""Properties of every kind of input file, in each encoding and line ending."""

import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sild
from sild.errors import InputError
from sild.flight.aircraft import get_aircraft_reference, load_aircraft
from sild.studies.campaign.definition import load_definition
from tests.files.readers import CAMPAIGN, KINDS

FRAGMENTS = [*"09.,;-e=\n\"'[]{}<>/~#\0", "nan", "inf", "1e999", "true", "null", "[]", "{}"]


@pytest.mark.parametrize("name", KINDS)
def test_bom_line_endings_and_path_type_do_not_matter(tmp_path, name):
    (read, text), path = KINDS[name], tmp_path / name
    path.write_text(text, "utf-8")
    clean = read(path)
    for newline in ("\r\n", "\r"):
        path.write_text(text, "utf-8-sig", newline=newline)
        assert read(str(path)) == clean
    for encoding in ("utf-16", "utf-16-be"):
        path.write_text(text, encoding)
        with pytest.raises(InputError, match="save it as UTF-8"):
            read(path)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("duration = “4min”", "typographic quotes"),
        ("duration = 4min", "put quotes around text"),
        ("duration =\xa0240", "non-ASCII space"),
        ("duration = 2,5", "with no comma"),
        ("equals = True", "lower case"),
        ('aircraft = "C:\\Users\\pilot"', "forward slashes"),
        ("```toml", "code fence"),
    ],
)
def test_a_syntax_error_has_its_line_and_remedy(tmp_path, line, remedy):
    (tmp_path / "a.toml").write_text(f"seed = 1\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=f"line 2.*{remedy}"):
        sild.scenario(tmp_path / "a.toml")


@pytest.mark.parametrize("name", KINDS)
@given(
    offset=st.integers(0, 2000),
    removed=st.integers(0, 8),
    added=st.lists(st.sampled_from(FRAGMENTS), max_size=2),
)
def test_corrupt_file_is_read_or_rejected(tmp_path_factory, name, offset, removed, added):
    (read, text), path = KINDS[name], tmp_path_factory.getbasetemp() / name
    offset %= len(text)
    path.write_text(text[:offset] + "".join(added) + text[offset + removed :], "utf-8")
    with suppress(InputError):
        assert read(path)


def test_a_definition_accepts_units_and_scalars(tmp_path):
    grid = '[[schedule]]\naltitude_ft = "FL310"\nweight_lb = ["65t", 120000]'
    (tmp_path / "a.toml").write_text(CAMPAIGN.replace("30000", '"9144m"') + grid)
    definition = load_definition(tmp_path / "a.toml")
    assert definition.ranges.altitude_ft == pytest.approx((30_000, 35_000))
    assert definition.ranges.weight_lb == (140_000, 140_000)
    assert definition.schedule[0].altitude_ft == [31_000]
    assert definition.schedule[0].weight_lb == pytest.approx([143_300.47, 120_000])


def test_aircraft_reference_resolves_to_the_named_profile(tmp_path):
    directory = shutil.copytree(load_aircraft().directory, tmp_path / "mine")
    (directory / "slow.toml").write_text(KINDS["profile.toml"][1].replace("mmo = 0.82", "mmo = 0.7"), "utf-8")
    assert load_aircraft(get_aircraft_reference(load_aircraft(directory / "slow.toml"))).limits.mmo == 0.7


def test_conditions_in_flight_levels_need_the_fl_prefix(tmp_path):
    (tmp_path / "a.csv").write_text("altitude,weight\n350,140000")
    with pytest.raises(InputError, match="like FL350"):
        KINDS["conditions.csv"][0](tmp_path / "a.csv")


def test_shipped_name_is_shadowed_by_a_file_but_not_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper-odd").mkdir()
    (tmp_path / "paper-even").write_text(KINDS["route.csv"][1])
    assert [sild.load_route(name).waypoints[0].lat_deg for name in ("paper-odd", "paper-even")] == [30.5, 1]
    assert sild.fly(route=sild.load_route("paper-odd"), schedule="b738-drha-paper", duration=1).fuel_lb > 0


def test_every_public_name_is_importable():
    exports = {name: getattr(sild, name) for name in dir(sild)}
    assert all(value.__name__ == name for name, value in exports.items() if not name.isupper())
    assert {"Guidance", "load_route"} <= set(dir(sild))
