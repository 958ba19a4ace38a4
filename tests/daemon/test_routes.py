import pytest

import sild
from sild.paths import SHIPPED_DIRECTORY
from sild.record.reader import Run
from sild.record.replay import replay_run
from tests.support.commands import run_sild, run_sild_json
from tests.support.daemons import start_daemon


def test_a_route_shows_its_progress_and_budget_ends_and_replays(tmp_path):
    run_sild(
        "budget",
        "fit",
        SHIPPED_DIRECTORY / "config" / "budget" / "simulated-flights.csv",
        "--out",
        tmp_path / "model.json",
    )
    (tmp_path / "sild.toml").write_text('budget_model = "model.json"\nspeed_up = 20')
    (tmp_path / "long.csv").write_text("lat,lon,altitude_ft\n45,-26,35000\n45,-24,35000\n45,-22,35000\n")
    with start_daemon(tmp_path, "--config", tmp_path / "sild.toml") as daemon:
        assert daemon.run_ctl("route", "long.csv", cwd=tmp_path)["route"]["waypoints"] == 3
        status = daemon.wait_for_status(lambda status: status["budget"])
        budget, to_go_lb = (
            status["budget"],
            status["state"]["fuel_lb"] - status["route"]["fuel_on_arrival_lb"],
        )
        # The flight starts at 45N 30W, as far from the route as that is long. A degree is 42.57 nm there.
        assert budget["distance_nm"] == pytest.approx(8 * 42.57, rel=0.03)
        assert budget["low_lb"] < budget["budget_lb"] < budget["high_lb"]
        assert budget["budget_lb"] == pytest.approx(budget["burned_lb"] + to_go_lb, rel=0.2)
        assert daemon.fly_for(20)["budget"]["burned_lb"] > budget["burned_lb"]
        run_sild("ctl", "--socket", daemon.socket, "route", "paper-odd", "--pilot", "simulator", status=2)
        daemon.run_ctl("route", "off")
        assert (daemon.get_status()["route"], daemon.get_status()["budget"]) == (None, None)
        daemon.stop()
    assert run_sild_json("replay", daemon.run_dir, "--check")["exact"]


def test_the_daemon_starts_at_its_plan_remakes_it_and_replays(tmp_path):
    sild.plan("EHAM", "EDDF", weight="62t", out=tmp_path / "first.json")
    sild.plan("LEMD", "LEBL", weight="66t", out=tmp_path / "second.json")
    with start_daemon(
        tmp_path, "--route", tmp_path / "first.json", "--tick-hz", 10, "--speed-up", 20
    ) as daemon:
        status = daemon.wait_for_status(lambda status: status["route"]["phase"] == "climb")
        assert status["state"]["lat_deg"] == pytest.approx(52.3, abs=0.3) and status["route"]["is_plan"]
        assert daemon.run_ctl("set", "cost-index", "80")["targets"]["cost_index"] == 80
        daemon.wait_for_status(lambda status: status["route"]["cost_index"] == 80)
        remade = daemon.fly_for(1)
        assert remade["route"]["arrival_time_s"] < status["route"]["arrival_time_s"]
        assert daemon.client.route(tmp_path / "second.json")["plan"]["levels_ft"]
        status = daemon.wait_for_status(lambda status: status["route"]["phase"] == "climb")
        assert status["state"]["lat_deg"] == pytest.approx(40.5, abs=0.3) and status["mode"] == "engaged"
        profile = daemon.client.call("profile")
        assert [waypoint["name"] for waypoint in profile["waypoints"]] == ["LEMD", "LEBL"]
        assert profile["points"][-1]["distance_nm"] == pytest.approx(profile["waypoints"][-1]["distance_nm"])
        daemon.stop()
    assert replay_run(Run(daemon.run_dir)).get_failure() is None
