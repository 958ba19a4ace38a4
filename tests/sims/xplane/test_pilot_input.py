"""The movement detector, on samples at the subscriptions' 20 Hz."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sild.sims.xplane.pilot_input import MovementDetector

RATE_HZ = 20


def measure_detection_s(get_position, is_self_centering, duration_s=5.0):
    """Arm at time 0, after 2 s of samples, and return the time of the first detection, or None."""
    detector = MovementDetector(is_self_centering)
    for index in range(-2 * RATE_HZ, round(duration_s * RATE_HZ)):
        if index == 0:
            detector.arm()
        time_s = index / RATE_HZ
        if detector.add_sample(get_position(time_s), time_s) and index >= 0:
            return time_s
    return None


@given(st.floats(-0.5, 0.5), st.floats(0.08, 0.5), st.integers(0, 100))
def test_a_short_push_away_from_center_is_detected(rest_position, push, seed):
    noise = Random(seed)
    direction = 1 if rest_position > 0 else -1

    def get_position(time_s):
        return rest_position + direction * push * (2 <= time_s < 2.4) + noise.uniform(-0.01, 0.01)

    assert 2 < measure_detection_s(get_position, is_self_centering=True) <= 2.2


@pytest.mark.parametrize(("rate_per_s", "max_delay_s"), [(0.2, 0.3), (-0.1, 0.45), (0.002, 11.0)])
def test_a_slow_lever_movement_accumulates(rate_per_s, max_delay_s):
    detection_s = measure_detection_s(lambda time_s: 0.6 + rate_per_s * max(time_s - 1, 0), False, 20)
    assert 1 < detection_s <= 1 + max_delay_s


@pytest.mark.parametrize(("is_self_centering", "rest_position"), [(True, 0.0), (True, 0.25), (False, 0.6)])
@pytest.mark.parametrize(
    ("distribution", "amplitude"), [("uniform", 0.01), ("uniform", 0.06), ("gauss", 0.02)]
)
def test_an_hour_of_noise_is_not_detected(is_self_centering, rest_position, distribution, amplitude):
    noise = Random(1)

    def get_position(_):
        error = noise.uniform(-1, 1) if distribution == "uniform" else noise.gauss()
        return rest_position + amplitude * error

    assert measure_detection_s(get_position, is_self_centering, 3600) is None


def test_one_spike_is_not_detected():
    assert measure_detection_s(lambda time_s: float(time_s == 1), is_self_centering=True) is None


def test_letting_go_of_the_stick_is_not_detected_but_pushing_it_again_is():
    assert measure_detection_s(lambda time_s: 0.0 if 1 < time_s < 8 else 0.3, True, 10) == pytest.approx(8.15)


def test_a_lever_moved_just_before_arming_is_not_detected_but_moving_it_back_is():
    assert measure_detection_s(lambda time_s: 0.8 if -0.1 < time_s < 4 else 0.3, False) == pytest.approx(4.15)


def test_a_lever_armed_on_its_first_sample_is_not_moved_by_its_noise():
    detector = MovementDetector(is_self_centering=False)
    positions = [0.69, 0.675, 0.665, 0.66, 0.67, 0.665, *[0.668, 0.672] * 100, *[0.655, 0.652] * 5]
    assert not any(detector.add_sample(position, index / RATE_HZ) for index, position in enumerate(positions))
