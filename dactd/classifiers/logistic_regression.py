"""Multinomial logistic regression over named feature groups, any of which may be absent from a row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from dactd.classifiers.base import Array, pack_arrays, softmax, unpack_arrays
from dactd.errors import DactdError
from dactd.features.fusion import HASH_BUCKET_COUNT

# A group is either a dense float vector, or the integer indices of the active hashed features.
FeatureGroups = Mapping[str, Array]

MAX_ITERATIONS = 120


@dataclass(frozen=True)
class GroupedLogisticRegression:
    class_count: int
    weights: Mapping[str, Array] = field(default_factory=dict)  # [feature, class]; the last row is the group's bias

    def compute_logits(self, features: FeatureGroups) -> Array:
        total = np.zeros(self.class_count)
        for group, values in features.items():
            if (weights := self.weights.get(group)) is not None:
                hashed = values.dtype.kind == "i"
                total += (weights[values].sum(axis=0) if hashed else values @ weights[:-1]) + weights[-1]
        return total

    def predict_log_odds(self, features: FeatureGroups) -> float:
        """The log-odds of class 1 in a binary model."""
        negative, positive = self.compute_logits(features)
        return float(positive - negative)

    def check_feature_groups(self, known_groups: Collection[str]) -> None:
        """Weights for a group that is never extracted would silently drop out of every prediction."""
        if unknown := sorted(self.weights.keys() - known_groups):
            raise DactdError(
                f"The model has weights for the unknown feature group '{unknown[0]}'. Upgrade dactd, or train it again."
            )

    def to_bytes(self) -> bytes:
        return pack_arrays(self.weights)

    @classmethod
    def from_bytes(cls, class_count: int, data: bytes) -> Self:
        return cls(class_count, unpack_arrays(data))

    def fit_residual(
        self, rows: Sequence[FeatureGroups], target_mask: Array, weights: Array, l2_coefficients: Mapping[str, float]
    ) -> Self:
        """Return a copy plus a fitted, L2-regularized residual for each group in `l2_coefficients`.

        `target_mask` [row, class] marks the correct classes, and `weights` holds the sample weights.
        """
        from scipy.optimize import minimize

        designs = [
            _DesignMatrix(group, rows, l2) for group, l2 in l2_coefficients.items() if any(group in row for row in rows)
        ]
        if not designs:
            return self
        initial_logits = np.array([self.compute_logits(row) for row in rows])
        offsets = np.cumsum([design.width * self.class_count for design in designs])

        def split_deltas(flat: Array) -> list[Array]:
            return [part.reshape(-1, self.class_count).astype(np.float32) for part in np.split(flat, offsets[:-1])]

        def compute_loss(flat: Array) -> tuple[float, Array]:
            logits = initial_logits.copy()
            for design, delta in zip(designs, split_deltas(flat), strict=True):
                logits[design.row_indices] += design.matrix @ delta
            probabilities = softmax(logits) + 1e-30
            correct = probabilities * target_mask
            error = ((probabilities - correct / correct.sum(axis=1, keepdims=True)) * weights[:, None]).astype(
                np.float32
            )
            gradient = np.concatenate([(design.matrix.T @ error[design.row_indices]).ravel() for design in designs])
            return float(-weights @ np.log(correct.sum(axis=1)) + flat @ flat / 2), gradient + flat

        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-5}
        solution = minimize(compute_loss, np.zeros(offsets[-1]), jac=True, method="L-BFGS-B", options=options).x
        updated = dict(self.weights)
        for design, delta in zip(designs, split_deltas(solution), strict=True):
            updated[design.group] = (design.unscale_weights(delta) + updated.get(design.group, 0)).astype(np.float32)
        return type(self)(self.class_count, updated)


class _DesignMatrix:
    """One feature group's rows, scaled so that its L2 coefficient is 1, which also speeds up convergence."""

    def __init__(self, group: str, rows: Sequence[FeatureGroups], l2: float) -> None:
        self.group = group
        self.row_indices = np.flatnonzero([group in row for row in rows])
        values = [row[group] for row in rows if group in row]
        self._hashed = values[0].dtype.kind == "i"
        self.matrix: Any = self._build_sparse(values, l2) if self._hashed else self._build_dense(values, l2)
        self.width: int = self.matrix.shape[1]

    def _build_sparse(self, values: list[Array], l2: float) -> Any:
        from scipy.sparse import csr_array

        self._active_buckets, columns = np.unique(np.concatenate(values), return_inverse=True)
        self._scale: Array = np.array(l2**-0.5, np.float32)
        row_offsets = np.cumsum([0, *map(len, values)])
        return csr_array(
            (np.full(len(columns), self._scale), columns, row_offsets), (len(values), len(self._active_buckets))
        )

    def _build_dense(self, values: list[Array], l2: float) -> Array:
        matrix = np.array(values, np.float32)
        self._mean, std = matrix.mean(axis=0), matrix.std(axis=0)
        # The floor keeps a nearly constant feature from getting a huge weight.
        self._scale = (l2**-0.5 / np.maximum(std, 0.2 * max(float(std.mean()), 0.01))).astype(np.float32)
        return np.column_stack([(matrix - self._mean) * self._scale, np.full(len(matrix), 0.5, np.float32)])

    def unscale_weights(self, delta: Array) -> Array:
        if self._hashed:
            table = np.zeros((HASH_BUCKET_COUNT + 1, delta.shape[1]))
            table[self._active_buckets] = delta * self._scale
            return table
        slopes = delta[:-1] * self._scale[:, None]
        return np.vstack([slopes, 0.5 * delta[-1] - self._mean @ slopes])
