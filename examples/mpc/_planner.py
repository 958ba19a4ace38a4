"""The prediction model of energy_mpc.py, and its quadratic program. The `_` keeps sild from importing it."""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import lsq_linear

GRAVITY_KT_S = 19.06
FPM_PER_KT = 101.27


class Planner:
    """A point mass. Its inputs are the throttle and the commanded vertical speed (fpm).

    Its states are the speed error (kt), the altitude error (ft), thrust (as a throttle setting),
    vertical speed (fpm) and a constant acceleration (kt/s).
    """

    STEP_S, STEP_COUNT = 2.0, 30
    THRUST_LAG_S, CLIMB_LAG_S = 2.0, 4.0

    def __init__(self, ias_kt, tas_kt, acceleration_kt_s):
        self._acceleration_kt_s = acceleration_kt_s
        self._kt_s_per_fpm = -GRAVITY_KT_S / (FPM_PER_KT * tas_kt) * ias_kt / tas_kt
        continuous = np.zeros((7, 7))  # the states, then the inputs
        continuous[0, 2:5] = acceleration_kt_s, self._kt_s_per_fpm, 1.0
        continuous[1, 3] = 1 / 60
        continuous[2, [2, 5]] = -1 / self.THRUST_LAG_S, 1 / self.THRUST_LAG_S
        continuous[3, [3, 6]] = -1 / self.CLIMB_LAG_S, 1 / self.CLIMB_LAG_S
        a, b = np.hsplit(expm(continuous * self.STEP_S)[:5], [5])

        # The two errors after each step are `free @ initial_state + forced @ inputs`.
        powers = [np.linalg.matrix_power(a, step)[:2] for step in range(self.STEP_COUNT + 1)]
        self._free = np.vstack(powers[1:])
        self._forced = sum(
            np.kron(np.eye(self.STEP_COUNT, k=-delay), powers[delay] @ b) for delay in range(self.STEP_COUNT)
        )
        self._moves = np.eye(2 * self.STEP_COUNT) - np.eye(2 * self.STEP_COUNT, k=-2)

    def predict_acceleration(self, thrust, climb_fpm):
        """Return the model's acceleration in kt/s, without its constant."""
        return self._acceleration_kt_s * thrust + self._kt_s_per_fpm * climb_fpm

    def solve_plan(self, initial_state, last_inputs, low, high, error_scales, move_scales):
        """Minimize the squared errors and moves within the bounds. Return the first inputs, and the cost."""
        low, high, error_scales, move_scales = (
            np.tile(pair, self.STEP_COUNT) for pair in (low, high, error_scales, move_scales)
        )
        previous = np.concatenate([last_inputs, np.zeros(2 * self.STEP_COUNT - 2)])
        matrix = np.vstack([self._forced / error_scales[:, None], self._moves / move_scales[:, None]])
        target = np.concatenate([-self._free @ initial_state / error_scales, previous / move_scales])
        # Inputs in units of their moves condition the problem. Speed protection can make two bounds equal.
        bounds = low / move_scales, high / move_scales + 1e-9
        solution = lsq_linear(matrix * move_scales, target, bounds, method="bvls")
        return (solution.x * move_scales)[:2], solution.cost
