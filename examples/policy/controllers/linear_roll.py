from sild import Policy, parameter


class LinearRoll(Policy):
    """A linear policy that holds the heading with the ailerons. `train.py` finds its weights."""

    name = "linear-roll"
    outputs = ("aileron",)
    observations = ("heading_error_deg", "roll_deg", "roll_rate_dps")
    weights = parameter([0.0, 0.0, 0.0], -10.0, 10.0, "aileron for each observation")

    def compute_action(self, observation):
        return [sum(weight * value for weight, value in zip(self.weights, observation, strict=True))]
