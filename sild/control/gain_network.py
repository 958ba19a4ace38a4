"""The ATC-NN-PID paper's 3-5-3 logistic network, trained online."""

from math import sumprod, tanh
from random import Random

from sild.control.bearing_correction import PidVector
from sild.flight.units import clamp

_HIDDEN_NODE_COUNT = 5


def _evaluate_layer(weights: list[list[float]], inputs: list[float]) -> list[float]:
    """The logistic function is written with tanh, which cannot overflow."""
    return [0.5 + 0.5 * tanh(0.5 * sumprod(row, inputs)) for row in weights]


class GainNetwork:
    """Maps the error, its change and a constant 1 to three gains. Each row of weights ends with its bias.

    The paper states no loss function. Ours is e²/2 at the next adjustment, with a plant gain of -1.
    """

    def __init__(self) -> None:
        generator = Random("gain network")  # a fixed seed, so that flights replay
        self.weights = [
            [[generator.uniform(-0.5, 0.5) for _ in range(input_count + 1)] for _ in range(node_count)]
            for input_count, node_count in ((2, _HIDDEN_NODE_COUNT), (_HIDDEN_NODE_COUNT, 3))
        ]
        # The derivative of the last correction with respect to each output. The law sets it.
        self.sensitivity: PidVector | None = None

    def forward(self, error_deg: float, change_deg: float) -> PidVector:
        """Return kp, ki and kd, each from 0 to 1."""
        self._inputs = [error_deg, change_deg, 1.0]
        self._hidden = [*_evaluate_layer(self.weights[0], self._inputs), 1.0]
        self._outputs = _evaluate_layer(self.weights[1], self._hidden)
        kp, ki, kd = self._outputs
        return kp, ki, kd

    def compute_gradient(self, sensitivity: PidVector) -> list[list[list[float]]]:
        """Return the derivative of the last correction with respect to each weight, by backpropagation."""
        output_deltas = [
            derivative * output * (1.0 - output)
            for derivative, output in zip(sensitivity, self._outputs, strict=True)
        ]
        hidden_deltas = [
            activation
            * (1.0 - activation)
            * sum(delta * row[node] for delta, row in zip(output_deltas, self.weights[1], strict=True))
            for node, activation in enumerate(self._hidden[:_HIDDEN_NODE_COUNT])
        ]
        return [
            [[delta * value for value in inputs] for delta in deltas]
            for deltas, inputs in ((hidden_deltas, self._inputs), (output_deltas, self._hidden))
        ]

    def update_weights(self, error_deg: float, learning_rate: float) -> None:
        """Take one gradient descent step. No weight changes by more than `learning_rate`."""
        if self.sensitivity is None:
            return
        for layer, layer_gradient in zip(self.weights, self.compute_gradient(self.sensitivity), strict=True):
            for row, row_gradient in zip(layer, layer_gradient, strict=True):
                for index, derivative in enumerate(row_gradient):
                    row[index] += learning_rate * clamp(error_deg * derivative, -1.0, 1.0)
