"""A perceptron with one hidden layer. scikit-learn trains it, and numpy alone runs it."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from dactd.classifiers.base import Array, compute_log_priors, pack_arrays, softmax, unpack_arrays
from dactd.labels import ACTS

L2_COEFFICIENTS = (10.0, 30.0, 3.0)  # the first is the default without a validation set
MAX_ITERATIONS = 150


@dataclass(frozen=True)
class MLP:
    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array

    def __call__(self, inputs: Array) -> Array:
        """P(act), for one row of inputs or many."""
        return softmax(
            np.tanh(inputs @ self.hidden_weights + self.hidden_bias) @ self.output_weights + self.output_bias
        )

    @classmethod
    def train(cls, inputs: Array, targets: Array, validation: tuple[Array, Array], hidden_size: int, seed: int) -> Self:
        """`validation` is (inputs, targets), and selects the L2 coefficient."""
        validation_inputs, validation_targets = validation
        if not len(validation_inputs):
            return cls._fit(inputs, targets, hidden_size, L2_COEFFICIENTS[0], seed)
        candidates = [
            cls._fit(inputs, targets, hidden_size, l2_coefficient, seed) for l2_coefficient in L2_COEFFICIENTS
        ]
        return max(
            candidates,
            key=lambda mlp: np.log((mlp(validation_inputs) * (validation_targets > 0)).sum(axis=1) + 1e-9).sum(),
        )

    @classmethod
    def _fit(cls, inputs: Array, targets: Array, hidden_size: int, l2_coefficient: float, seed: int) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        acts = targets.argmax(axis=1)
        observed_acts = np.unique(acts)
        mean, scale = inputs.mean(axis=0), inputs.std(axis=0).clip(min=1e-3)
        network = MLPClassifier(
            (hidden_size,), "tanh", solver="lbfgs", alpha=l2_coefficient, max_iter=MAX_ITERATIONS, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit((inputs - mean) / scale, acts)
        weights, bias = np.zeros((hidden_size, len(ACTS))), compute_log_priors(np.eye(len(ACTS))[acts])
        bias[observed_acts] = 0
        # With two acts there is one output, the log-odds of the second.
        outputs = observed_acts if len(observed_acts) > 2 else observed_acts[-1:]
        weights[:, outputs], bias[outputs] = network.coefs_[1], network.intercepts_[1]
        hidden = network.coefs_[0] / scale[:, None]
        return cls(hidden, network.intercepts_[0] - mean @ hidden, weights, bias)

    def to_bytes(self) -> bytes:
        return pack_arrays(
            {
                "hidden_weights": self.hidden_weights,
                "hidden_bias": self.hidden_bias,
                "output_weights": self.output_weights,
                "output_bias": self.output_bias,
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack_arrays(data)
        return cls(arrays["hidden_weights"], arrays["hidden_bias"], arrays["output_weights"], arrays["output_bias"])
