"""Model predictive control (MPC) of speed and altitude, solved in a child process."""

from sild import Controller, clamp, parameter

MAX_ALTITUDE_ERROR_FT = 1000.0  # a larger error would outweigh the speed's
DISTURBANCE_FILTER_S = 8.0


class EnergyMPC(Controller):
    """Plans a minute of throttle and vertical speed inside their limits, and flies the first move."""

    name = "mpc"
    isolated = True
    rate_hz = 2
    inputs = ("speed_kt", "altitude_ft")
    outputs = ("throttle", "vertical_speed_fpm")
    telemetry = ("cost", "disturbance_kt_s")
    max_climb_fpm = parameter(1500.0, 100.0, 6000.0, "bound on the vertical speed, up and down")
    error_scales = parameter([1.5, 80.0], 0.01, 1e4, "acceptable errors: kt, ft")
    move_scales = parameter([0.03, 60.0], 1e-3, 1e4, "acceptable changes in 2 s: throttle, fpm")
    acceleration_kt_s = parameter(0.8, 0.05, 10.0, "indicated acceleration per unit of throttle")

    def reset(self, state, signals):
        from _planner import Planner  # imported here, so that only the child process loads SciPy

        self.planner = Planner(state.ias_kt, state.tas_kt, self.acceleration_kt_s)
        self.thrust, self.last_ias_kt = signals.throttle, state.ias_kt
        self.disturbance_kt_s = -self.planner.predict_acceleration(self.thrust, state.vertical_speed_fpm)

    def step(self, state, signals, dt_s):
        planner = self.planner
        climb_fpm = state.vertical_speed_fpm + signals.vertical_speed_bias_fpm
        self.thrust += (signals.throttle - self.thrust) * dt_s / (planner.THRUST_LAG_S + dt_s)
        # Drag and every error of the model are one estimated acceleration, which removes steady errors.
        expected_kt = (planner.predict_acceleration(self.thrust, climb_fpm) + self.disturbance_kt_s) * dt_s
        innovation_kt = state.ias_kt - self.last_ias_kt - expected_kt
        self.disturbance_kt_s += innovation_kt / (DISTURBANCE_FILTER_S + dt_s)
        self.last_ias_kt = state.ias_kt

        altitude_error_ft = state.altitude_ft - signals.altitude_ft
        initial_state = [
            state.ias_kt - signals.speed_kt,
            clamp(altitude_error_ft, -MAX_ALTITUDE_ERROR_FT, MAX_ALTITUDE_ERROR_FT),
            self.thrust,
            climb_fpm,
            self.disturbance_kt_s,
        ]
        (signals.throttle, signals.vertical_speed_fpm), self.cost = planner.solve_plan(
            initial_state,
            last_inputs=[signals.throttle, signals.vertical_speed_fpm],
            low=[signals.throttle_min, -self.max_climb_fpm],
            high=[signals.throttle_max, self.max_climb_fpm],
            error_scales=self.error_scales,
            move_scales=self.move_scales,
        )
