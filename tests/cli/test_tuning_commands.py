import json

from tests.support.commands import run_sild, run_sild_json
from tests.support.tuning import copy_tiny_tuning, get_tiny_campaign, limit_file_size


def test_tune_resumes_campaign_and_writes_usable_schedule(tmp_path_factory, tmp_path):
    out = tmp_path / "out"
    copy_tiny_tuning(tmp_path_factory, out)
    command = "tune", "tiny", "--out", out
    result = run_sild_json(*command)
    assert result["campaign"]["resumed"] == 60
    assert result["verify"]["prediction"]["mean_deviation_pct"] < 0.5
    for kind, name in {"fit": "model", "verify": "verify", "tune": "tune"}.items():
        stored = json.loads((out / f"{name}.json").read_text())
        assert (stored["kind"], stored["format"]) == (kind, 1)
    assert result["verify"]["verdict"] in run_sild(*command).stdout
    assert "--force" in run_sild(*command, "--cost-index", "30", status=2).stderr

    at = "--altitude", "FL340", "--weight", "125000"
    flown = run_sild_json(
        "fly", *at, "--speed", "econ", "--duration", "10", "--schedule", out / "schedule.json"
    )
    assert 0.65 < flown["mean_mach"] < 0.75
    assert "speed_kt" in run_sild("schedule", "show", out / "schedule.json", *at).stdout


def test_paper_method_is_verified_against_its_own_prediction(tmp_path_factory, tmp_path):
    model, out = get_tiny_campaign(tmp_path_factory)[0] / "model.json", tmp_path / "paper.json"
    run_sild("optimize", model, "--method", "drha-paper", "--out", out)
    result = run_sild_json("verify", out, "--conditions", "1", "--duration", "60", "--baseline", "b738")
    assert result["extra_time_pct"] > 5
    assert result["settings"]["predicted_s"] == 60 and result["prediction"]["flights"] == 1


def test_failed_write_of_a_result_names_the_path_and_leaves_no_file(tmp_path_factory, tmp_path):
    model, out = get_tiny_campaign(tmp_path_factory)[0], tmp_path / "schedule.json"
    process = run_sild("optimize", model, "--out", out, status=1, preexec_fn=limit_file_size(500))
    assert f"{out}: File too large" in process.stderr
    assert not any(tmp_path.iterdir())


def test_invalid_input_is_rejected_before_any_flight(tmp_path):
    assert "envelope, paper, tiny" in run_sild("campaign", "papr", "--out", tmp_path, status=2).stderr
    assert "cost-index -1" in run_sild("tune", "tiny", "--out", tmp_path, "--cost-index=-1", status=2).stderr
    assert "no campaign and no run" in run_sild("fit", tmp_path, status=2).stderr
    assert not any(tmp_path.iterdir())
