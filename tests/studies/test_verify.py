import pytest

from sild.cli.tuning_output import print_verify
from sild.control.schedule import format_schedule
from sild.errors import InputError, SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.report.build import build_report
from sild.sims.embedded import EmbeddedSim, steady_fuel_flow_pph
from sild.studies.baselines import compute_long_range_cruise_kt, compute_trimmed_lb_per_nm
from sild.studies.campaign.definition import build_campaign_start
from sild.studies.verify.run import verify
from tests.support.tuning import IN_PROCESS, write_unstable_aircraft

B738 = load_aircraft()
CONDITION = FlightCondition(32_000, 120_000, 40, 0)
PROFILE_GAINS = {"kp": B738.loops.speed_kp, "ki": B738.loops.speed_ki, "kd": B738.loops.speed_kd}


def verify_entries(directory, *entries, source=None, **options):
    path = directory / "schedule.json"
    path.write_text(
        format_schedule(
            {"aircraft": "b738", "source": source},
            [CONDITION._asdict() | PROFILE_GAINS | entry for entry in entries],
        )
    )
    return verify(path, **{"duration_s": 120, "seeds": 1, "workers": IN_PROCESS, **options})


def test_speed_saving_matches_trimmed_flight(tmp_path):
    result = verify_entries(tmp_path, {"speed_kt": 240}, baseline="280")
    expected = 100 * (
        1 - compute_trimmed_lb_per_nm(B738, CONDITION, 240) / compute_trimmed_lb_per_nm(B738, CONDITION, 280)
    )
    saving = result["saving_pct"]
    assert saving["total"]["low"] < saving["total"]["mean"] < saving["total"]["high"]
    assert saving["total"]["mean"] == pytest.approx(expected, abs=0.25)
    assert (saving["speed"], saving["gains"]["mean"]) == (saving["total"], 0)
    assert result["extra_time_pct"] == pytest.approx(17, abs=1)
    assert result["outcome"] == "saves" and result["prediction"] is None


def test_speed_loss_from_low_gains_is_not_counted_as_saving(tmp_path):
    result = verify_entries(
        tmp_path, {"kp": 0.001, "ki": 0.0}, baseline="250", turbulence="moderate", seeds=3
    )
    assert result["saving_pct"]["speed"]["mean"] == 0
    assert abs(result["saving_pct"]["gains"]["mean"]) < 0.15


@pytest.mark.parametrize(("speed_kt", "outcome"), [(260, "no saving"), (290, "worse")])
def test_verdict_reports_no_saving(tmp_path, speed_kt, outcome):
    result = verify_entries(tmp_path, {"speed_kt": speed_kt}, baseline="260")
    assert result["outcome"] == outcome and result["verdict"].startswith("There is no saving")


def test_schedule_with_a_worse_entry_is_rejected_despite_a_mean_saving(tmp_path, capsys):
    entries = {"speed_kt": 240}, {"weight_lb": 121_000, "speed_kt": 285}
    result = verify_entries(tmp_path, *entries, baseline="280", out=tmp_path / "verify.json")
    assert (result["outcome"], result["worse"]) == ("saves", 1)
    print_verify(result)
    assert capsys.readouterr().out.splitlines()[-1].startswith("Do not use this schedule")
    assert build_report(tmp_path / "verify.json").conclusion[0].startswith("Do not use this schedule")


def test_schedule_with_a_cost_index_is_judged_by_cost(tmp_path):
    result = verify_entries(tmp_path, {"speed_kt": 280}, baseline="240", source={"cost_index": 40})

    def compute_cost_lb_per_nm(speed_kt):
        state = EmbeddedSim(B738, build_campaign_start(CONDITION, speed_kt)).read()
        return (state.fuel_flow_pph + 4000) / state.ground_speed_kt

    expected_pct = 100 * (1 - compute_cost_lb_per_nm(280) / compute_cost_lb_per_nm(240))
    assert result["cost_saving_pct"]["mean"] == pytest.approx(expected_pct, abs=0.25)
    assert result["saving_pct"]["total"]["high"] < -1
    assert (result["outcome"], result["worse"]) == ("saves", 0)
    with pytest.raises(InputError, match="cost_index = 'high'"):
        verify_entries(tmp_path, {"speed_kt": 280}, source={"cost_index": "high"})


def test_setting_that_only_the_baseline_can_fly_is_worse(tmp_path):
    too_fast = {"altitude_ft": 37_000, "weight_lb": 164_000, "speed_kt": 263}
    result = verify_entries(tmp_path, {"speed_kt": 250}, too_fast)
    (skipped,) = result["skipped"]
    assert skipped["reason"].startswith("the schedule's setting") and skipped["worse"]
    assert result["worse"] == 1


def test_flight_that_lost_control_is_not_measured(tmp_path):
    with pytest.raises(SildError, match=r"none of the 1 conditions.*oscillat"):
        verify_entries(tmp_path, {"speed_kt": 250}, aircraft=write_unstable_aircraft(tmp_path))


def test_infeasible_condition_is_listed_as_skipped(tmp_path):
    too_high = {"altitude_ft": 41_000, "weight_lb": 170_000, "speed_kt": 235}
    result = verify_entries(tmp_path, {"speed_kt": 250}, too_high)
    assert len(result["conditions"]) == 1 and "maximum thrust" in result["skipped"][0]["reason"]
    with pytest.raises(SildError, match="none of the 1 conditions"):
        verify_entries(tmp_path, too_high)
    with pytest.raises(InputError, match="baseline 'fast'"):
        verify_entries(tmp_path, too_high, baseline="fast")


def test_skipped_conditions_are_grouped_by_cause_and_low_weight_is_raised(tmp_path):
    high = [{"altitude_ft": 41_000, "weight_lb": weight_lb} for weight_lb in (165_000, 170_000)]
    entries = [{"weight_lb": 91_350}, {"weight_lb": 200_000}, *high]
    result = verify_entries(tmp_path, *(entry | {"speed_kt": 235} for entry in entries))
    assert [row["weight_lb"] for row in result["conditions"]] == [91_600]
    thrust, weight = result["skipped_causes"]
    assert (thrust["count"], weight["count"]) == (2, 1) and "maximum weight" in weight["example"]


def test_result_never_overwrites_schedule(tmp_path):
    with pytest.raises(InputError, match="is an input"):
        verify_entries(tmp_path, {"speed_kt": 250}, out=tmp_path / "schedule.json", force=True)


def test_long_range_cruise_is_99_percent_of_maximum_range():
    calm = CONDITION._replace(wind_kt=0)
    costs = {speed_kt: compute_trimmed_lb_per_nm(B738, calm, speed_kt) for speed_kt in range(210, 260, 2)}
    speed_kt = compute_long_range_cruise_kt(B738, *CONDITION[:2])
    assert speed_kt > min(costs, key=costs.get)
    assert min(costs.values()) / compute_trimmed_lb_per_nm(B738, calm, speed_kt) == pytest.approx(
        0.99, abs=0.0005
    )


def test_default_flies_the_middle_of_the_cruise_and_measures_all_of_it(tmp_path, capsys):
    result = verify_entries(tmp_path, {"speed_kt": 235}, baseline="295", duration_s=None)

    def compute_mid_cruise_lb_per_nm(speed_kt):
        flow_pph = steady_fuel_flow_pph(B738, build_campaign_start(CONDITION, speed_kt))
        mid_cruise = CONDITION._replace(weight_lb=CONDITION.weight_lb - flow_pph * 300 / 3600)
        return compute_trimmed_lb_per_nm(B738, mid_cruise, speed_kt)

    (row,), saving = result["conditions"], result["saving_pct"]["total"]
    assert (result["settings"]["duration_s"], row["flown_s"]) == (600, 150)
    # Gusts add drag, by under 0.1%. Without control variates, the noise of these flights is about 0.5%.
    assert row["baseline"]["lb_per_nm"] == pytest.approx(compute_mid_cruise_lb_per_nm(295), rel=0.0015)
    assert row["optimum"]["lb_per_nm"] == pytest.approx(compute_mid_cruise_lb_per_nm(235), rel=0.0015)
    assert saving["high"] - saving["mean"] < 0.15
    print_verify(result)
    assert "the middle 150 s of 600 s" in capsys.readouterr().out


def test_default_flies_the_whole_cruise_for_gains_that_oscillate_slowly(tmp_path):
    with pytest.raises(SildError, match=r"the schedule's setting.*oscillat"):
        verify_entries(tmp_path, {"kp": 0.0, "ki": 0.003}, baseline="250", duration_s=None, tick_hz=5)
