"""Throttle sweeps, and the shipped model that they complete, against JSBSim's own forces."""

import pytest

from sild.control.schedule import load_schedule
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.flight.weather import build_uniform_weather
from sild.performance.model import OperatingPoint
from sild.sims.embedded import EmbeddedSim
from sild.studies.campaign.sweep_file import load_sweeps, save_sweeps
from sild.studies.campaign.throttle_sweeps import fly_throttle_sweeps


@pytest.mark.parametrize("throttle", [0.0, 1.0])
@pytest.mark.parametrize(("altitude_ft", "isa_deviation_c"), [(5000, 0), (22_000, 20), (36_000, -10)])
def test_the_shipped_model_predicts_thrust_and_flow_at_the_throttle_stops(
    altitude_ft, isa_deviation_c, throttle
):
    weather = build_uniform_weather(isa_deviation_c=isa_deviation_c)
    sim = EmbeddedSim(load_aircraft(), Condition(altitude_ft, 135_000, 240, weather=weather))
    state = sim.advance(Commands(throttle, 0.0, 0.0, 0.0), 1000)
    model = load_schedule("b738").performance_model
    point = OperatingPoint(state.altitude_ft, state.mach, state.weight_lb, state.temperature_c)
    assert model.predict_thrust_lb(point, throttle) == pytest.approx(
        2 * sim.fdm["propulsion/engine/thrust-lbs"], abs=0.004 * model.predict_max_thrust_lb(point)
    )
    point = point._replace(energy_gradient=model.predict_energy_gradient(point, throttle))
    assert model.predict_flow_pph(point) == pytest.approx(state.fuel_flow_pph, rel=0.005)


def test_sweeps_accelerate_and_decelerate_and_are_stored(tmp_path):
    samples = fly_throttle_sweeps(load_aircraft("f900"), (20_000, 22_000), (35_000, 40_000))
    assert {(round(sample.throttle), sample.point.energy_gradient > 0) for sample in samples} == {
        (1, True),
        (0, False),
    }
    path = tmp_path / "sweeps.json"
    save_sweeps(path, samples)
    assert [sample[:4] for sample in load_sweeps(path)] == [sample[:4] for sample in samples]
    path.write_text('[["text"]]')
    with pytest.raises(InputError, match="throttle sweeps"):
        load_sweeps(path)
