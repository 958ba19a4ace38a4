import numpy as np
import pytest
from pytest import approx

from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.condition import Condition
from sild.performance.model import OperatingPoint
from sild.sims.embedded import steady_fuel_flow_pph
from sild.studies.campaign.run import run_campaign
from sild.studies.drha.flights import load_dataset
from sild.studies.drha.physical_model import PhysicalModel
from tests.support.tuning import IN_PROCESS

DEFINITION = """
flights = 16
duration_s = 5
weather = "winds.csv"
[ranges]
altitude_ft = [30000, 34000]
weight_lb = [120000, 140000]
speed_kt = [245, 270]
speed_step_kt = 0
"""
WINDS = "altitude_ft,wind_from_deg,wind_kt,isa_dev\n20000,270,20,20\n40000,270,60,20\n"


def test_a_campaign_flies_its_weather_and_the_fit_allows_for_the_temperature(tmp_path):
    (tmp_path / "winds.csv").write_text(WINDS)
    (tmp_path / "campaign.toml").write_text(DEFINITION)
    run_campaign(tmp_path / "campaign.toml", tmp_path / "out", workers=IN_PROCESS)
    flights = load_dataset([tmp_path / "out"]).flights
    assert flights["wind_kt"] == approx(flights["altitude_ft"] / 500 - 20, abs=0.01)
    assert np.all(flights["isa_deviation_c"] == 20)
    model = PhysicalModel.fit(flights, 1.0, 0).level
    standard_day = Condition(32_000, 130_000, ias_from_mach(0.71, compute_pressure_ratio(32_000)))
    expected_pph = steady_fuel_flow_pph(load_aircraft(), standard_day)  # ISA+20 burns 4% more
    assert model.predict_flow_pph(OperatingPoint(32_000, 0.71, 130_000)) == approx(expected_pph, rel=0.015)

    (tmp_path / "winds.csv").write_text(WINDS.replace("60", "70"))
    with pytest.raises(InputError, match="different weather"):
        run_campaign(tmp_path / "campaign.toml", tmp_path / "out", workers=IN_PROCESS)
