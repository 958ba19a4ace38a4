"""`sild campaign` on the real FlightGear."""

import csv

from pytest import approx

from sild.flight.aircraft import load_aircraft
from sild.studies.campaign.definition import load_definition
from sild.studies.campaign.embedded import fly_case
from tests.support.commands import run_sild
from tests.support.flightgear import MARKS
from tests.support.tuning import write_definition

pytestmark = MARKS


def test_a_case_burns_what_an_embedded_one_does(flightgear, tmp_path):
    spec = write_definition(tmp_path, {"wind_kt": [20, 60]}, flights=1, duration_s=20, settle_s=10)
    flightgear.run_action("speed_up", 4)
    run_sild("campaign", spec, "--out", tmp_path / "out", "--sim", "flightgear", *flightgear.addresses)
    (row,) = csv.DictReader((tmp_path / "out" / "flights.csv").read_text().splitlines())
    (case,) = load_definition(spec).generate_cases(load_aircraft())
    embedded = fly_case(
        case._replace(speed_step_kt=float(row["speed_step_kt"])), aircraft="b738", duration_s=20, tick_hz=50
    )
    assert float(row["fuel_lb"]) == approx(embedded["fuel_lb"], rel=0.05)
    assert float(row["wind_kt"]) == approx(case.wind_kt, abs=1)
