import numpy as np
import pytest

from sild.control.schedule import load_schedule
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.studies.baselines import compute_trimmed_lb_per_nm
from sild.studies.drha.optimize import optimize
from sild.studies.drha.speed_loop import Gains, Plant, compute_phase_margin_deg, simulate_speed_loop
from tests.support.tuning import get_tiny_campaign

B738 = load_aircraft()


@pytest.fixture
def model(tmp_path_factory):
    return get_tiny_campaign(tmp_path_factory)[0] / "model.json"


def get_column(result, name):
    return np.array([entry[name] for entry in result["entries"]])


def test_speed_matches_brute_force_in_headwind_and_tailwind(model, tmp_path):
    (tmp_path / "at.csv").write_text(
        "altitude,weight,wind,wind angle\n34000,125000,100,0\n34000,125000,100,180\n"
    )
    result = optimize(model, conditions=str(tmp_path / "at.csv"))
    for entry in result["entries"]:
        condition = FlightCondition(*map(entry.get, FlightCondition._fields))
        best = min(compute_trimmed_lb_per_nm(B738, condition, speed_kt) for speed_kt in range(210, 280, 2))
        assert compute_trimmed_lb_per_nm(B738, condition, entry["speed_kt"]) < 1.003 * best
    headwind_speed_kt, tailwind_speed_kt = get_column(result, "speed_kt")
    assert headwind_speed_kt > tailwind_speed_kt + 10


def test_paper_objective_lowers_speed_and_cost_index_raises_it(model):
    paper, min_fuel, high_cost_index = (
        get_column(optimize(model, **options), "speed_kt")
        for options in ({"method": "drha-paper"}, {}, {"cost_index": 40})
    )
    assert (paper < min_fuel).all() and (min_fuel + 5 < high_cost_index).all()


def test_entries_are_independent_of_seed(model):
    first, second = (optimize(model, seed=seed) for seed in (1, 2))
    assert get_column(first, "speed_kt") == pytest.approx(get_column(second, "speed_kt"), abs=0.5)
    assert get_column(first, "kp") == pytest.approx(get_column(second, "kp"), rel=0.03)


def test_limits_constrain_gains_and_infeasible_limits_are_reported(model):
    default, tight = optimize(model), optimize(model, limits={"overshoot_kt": 0.85})
    assert not default["unmet"] and (get_column(tight, "kp") > 1.1 * get_column(default, "kp")).all()
    assert len(optimize(model, limits={"delay_s": 60})["unmet"]) == 4
    with pytest.raises(InputError, match="unknown key 'wobble'"):
        optimize(model, limits={"wobble": 1})


def test_weights_trade_tracking_against_activity_within_the_limits(model):
    tracking, comfort = (optimize(model, weights={term: 20}) for term in ("tracking", "comfort"))
    assert (get_column(tracking, "kp") > 1.1 * get_column(comfort, "kp")).all()
    assert not (tracking["unmet"] or comfort["unmet"])


def test_schedule_records_provenance_and_requires_force_to_overwrite(model, tmp_path):
    out = tmp_path / "schedule.json"
    for _ in range(2):
        optimize(model, out, cost_index=10)
    with pytest.raises(InputError, match="--force"):
        optimize(model, out)
    source = load_schedule(out, B738).header.source
    assert (source["method"], source["cost_index"], source["flights"]) == ("drha", 10, 60)


def test_speed_loop_model_matches_closed_forms():
    plant, times_s = Plant(1.0, 0.0), np.arange(1, 4001) * 0.02
    speeds = simulate_speed_loop(plant, Gains(0.2, 0.01, 0.0), np.ones(4000), 0.02)
    assert speeds == pytest.approx(1 - (1 - 0.1 * times_s) * np.exp(-0.1 * times_s), abs=0.002)
    assert compute_phase_margin_deg(plant, Gains(0.2, 0.01, 0.0), 0.0) == pytest.approx(76.35, abs=0.01)
    assert compute_phase_margin_deg(plant, Gains(0.5, 0.0, 0.0), np.pi) == pytest.approx(0.0, abs=1e-9)
