"""The Gymnasium environment, and a policy from it in flight."""

import runpy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sild import InputError, Run, Simulation
from sild.paths import SHIPPED_DIRECTORY
from sild.record.replay import replay_run
from tests.support.daemons import start_daemon

NAME = "sild.gym:Cruise-v0"
EXAMPLE = SHIPPED_DIRECTORY / "examples" / "policy"
OBSERVATIONS = ("bank_error_deg", "roll_rate_dps", "heading_error_deg")
POLICY = f"""
from sild import Policy

class Roll(Policy):
    name = "roll"
    outputs = ("aileron",)
    observations = {OBSERVATIONS}

    def compute_action(self, observation):
        return [0.5 * observation[0] - 0.05 * observation[1]]
"""
SCENARIO = """
duration = 10
start = { turbulence = "light" }
events = [
  { at = 1, set = { heading_deg = 110 } },
  { at = 3, fault = { kind = "sensor_noise", signal = "roll_deg", std = 0.2 } },
]
"""


def fly_episode(env, compute_action, **reset_options):
    """Return the observations, the total reward, and the last step's `terminated` and `info`."""
    observations, total = [env.reset(**reset_options)[0]], 0.0
    while True:
        observation, reward, terminated, truncated, info = env.step(compute_action(observations[-1]))
        observations.append(observation)
        total += reward
        if terminated or truncated:
            return np.array(observations), total, terminated, info


@pytest.mark.parametrize(
    "options",
    [{}, {"aircraft": "f900", "signals": ["pitch_deg", "heading_deg"], "disperse": True, "tick_hz": 10}],
)
def test_it_passes_check_env_with_no_warning(options):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(NAME, **options).unwrapped)


def test_a_seed_repeats_an_episode():
    env = gymnasium.make(NAME, signals="rudder", turbulence="light", duration=3)
    first, again, other = (fly_episode(env, lambda _: np.zeros(1), seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any() and len(first) == 16


def test_leaving_the_envelope_terminates():
    env = gymnasium.make(NAME, signals="aileron")
    observations, _, terminated, info = fly_episode(env, lambda _: np.ones(1), seed=0)
    assert terminated and "roll_deg" in info["reason"] and observations[-1] in env.observation_space


def test_the_reward_favors_a_policy_that_turns_to_the_target():
    env = gymnasium.make(NAME, signals="bank_deg", observations=["heading_error_deg"], duration=30)
    totals = [fly_episode(env, lambda seen, gain=gain: gain * seen, seed=1)[1] for gain in (-1, 0, 1)]
    assert totals == sorted(totals)


@pytest.mark.parametrize("tick_hz", [5, 20])
def test_a_policy_in_flight_observes_exactly_what_it_did_in_the_environment(tick_hz, tmp_path):
    (tmp_path / "roll.py").write_text(POLICY)
    (path := tmp_path / "turn.toml").write_text(SCENARIO)
    env = gymnasium.make(NAME, scenario=path, signals="aileron", observations=OBSERVATIONS, tick_hz=tick_hz)
    expected, *_ = fly_episode(env, lambda seen: [0.5 * float(seen[0]) - 0.05 * float(seen[1])], seed=3)
    options = {"tick_hz": tick_hz, "seed": env.unwrapped.flight.seed, "out": tmp_path / "run"}
    with Simulation(path, plugins=tmp_path, controllers="roll", **options) as simulation:
        assert simulation.step(10.4).roll_deg > 10
    run = Run(tmp_path / "run")
    recorded = run.frame().select(f"roll.observation[{index}]" for index in range(3)).drop_nulls().to_numpy()
    assert (recorded[:: tick_hz // 5][: len(expected)] == expected).all()
    assert replay_run(run).get_failure() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signals": ["flaps"]}, "not a signal"),
        ({"observations": ["altitude"]}, "altitude_error_ft"),
        ({"rate_hz": 7, "tick_hz": 10}, "multiple"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(NAME, **options)


def test_a_bad_action_is_refused():
    env = gymnasium.make(NAME, signals="aileron").unwrapped
    env.reset(seed=0)
    for action in ([np.nan], [0.0, 0.0]):
        with pytest.raises(InputError, match="a number for each"):
            env.step(action)


def test_a_trained_policy_flies_a_turn_in_the_daemon(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLE)
    runpy.run_path(str(EXAMPLE / "train.py"), run_name="__main__")
    flags = "--plugins", EXAMPLE / "controllers", "--controller", capsys.readouterr().out.strip()
    with start_daemon(tmp_path, *flags, "--speed-up", "20") as daemon:
        daemon.client.engage()
        daemon.wait_for_status(lambda status: status["owners"].get("aileron") == "linear-roll")
        daemon.client.set(heading_deg=100)
        status = daemon.fly_for(80)
        daemon.stop()
    assert status["state"]["heading_deg"] == pytest.approx(100, abs=1)
    assert status["owners"]["aileron"] == "linear-roll" and status["verdict"]["outcome"] == "ok"
    frame = Run(daemon.run_dir).frame().drop_nulls("linear-roll.action[0]")
    steps = frame.filter(frame["linear-roll.observation[1]"].diff() != 0)
    assert steps["linear-roll.observation[1]"].to_numpy() == pytest.approx(steps["roll_deg"] / 30, abs=1e-6)
    assert np.median(np.diff(steps["time_s"])) == pytest.approx(0.2)
