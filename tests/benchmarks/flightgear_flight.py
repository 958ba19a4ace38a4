"""A speed step, a 60° turn and a 1,000 ft climb on the real FlightGear, through `sild run` and `sild ctl`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sild.record import layout
from sild.record.reader import Run
from tests.support.daemons import start_daemon
from tests.support.flightgear import START_TIMEOUT_S, start_flightgear

START = ("--altitude", "FL330", "--speed", "260", "--heading", "90")
_TEST_CARD = [("speed", 275, 70), ("heading", 150, 90), ("altitude", 34000, 90)]
LIMITS = {
    "speed_overshoot_kt": 2,
    "heading_overshoot_deg": 2,
    "altitude_error_before_the_climb_ft": 100,
    "final_speed_error_kt": 0.5,
    "final_heading_error_deg": 0.5,
    "final_altitude_error_ft": 20,
    "fuel_error_percent": 0.5,
}


def fly_test_card(daemon, before_step=lambda quantity: None) -> dict:
    """Fly the test card with the engaged `daemon`, stop it, and return the measurements."""
    for quantity, target, duration_s in _TEST_CARD:
        before_step(quantity)
        daemon.run_ctl("set", quantity, target)
        status = daemon.fly_for(duration_s, timeout_s=5 * duration_s)
    assert status["mode"] == "engaged", status["released_because"]
    daemon.stop()
    records = [
        record for record in Run(daemon.run_dir).iter_log(layout.TELEMETRY) if record["mode"] == "engaged"
    ]
    states = [record["state"] for record in records]
    level_states = [record["state"] for record in records if record["targets"]["altitude_ft"] < 33500]
    logged_lb = records[-1]["fuel"]["used_lb"] - records[0]["fuel"]["used_lb"]
    tanks_lb = states[0]["fuel_lb"] - states[-1]["fuel_lb"]
    return {
        "speed_overshoot_kt": max(state["ias_kt"] for state in states) - 275,
        "heading_overshoot_deg": max(state["heading_deg"] for state in states) - 150,
        "altitude_error_before_the_climb_ft": max(
            abs(state["altitude_ft"] - 33000) for state in level_states
        ),
        "final_speed_error_kt": abs(states[-1]["ias_kt"] - 275),
        "final_heading_error_deg": abs(states[-1]["heading_deg"] - 150),
        "final_altitude_error_ft": abs(states[-1]["altitude_ft"] - 34000),
        "fuel_error_percent": 100 * abs(logged_lb / tanks_lb - 1),
        "logged_lb": logged_lb,
        "tanks_lb": tanks_lb,
        "data_rate_hz": status["link_health"]["rate_hz"],
    }


def run_benchmark() -> dict:
    """In real time: about four and a half minutes."""
    with (
        TemporaryDirectory() as directory,
        start_flightgear(Path(directory, "flightgear"), *START) as flightgear,
        start_daemon(Path(directory), "--sim", "flightgear", *flightgear.addresses) as daemon,
    ):
        daemon.wait_for_status(lambda status: status["link"] == "live", START_TIMEOUT_S)
        daemon.run_ctl("engage")
        return fly_test_card(daemon)


if __name__ == "__main__":
    for name, value in run_benchmark().items():
        print(f"{name:36}{value:10.4f}", f"  limit {LIMITS[name]}" if name in LIMITS else "")
