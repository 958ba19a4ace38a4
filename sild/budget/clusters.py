"""The paper's first step: standardize, PCA (Eqs. 1 and 2), HDBSCAN."""

from typing import NamedTuple, Self

import numpy as np

from sild.budget.arrays import Floats, Indices, StoredModel, find_nearest
from sild.budget.equations import Sample

NOISE = -1
_MAX_STORED_POINTS = 500
_MIN_CLUSTER_ROWS = 10


class ClusterSettings(NamedTuple):
    components: int
    min_cluster_fraction: float


class Clusters(StoredModel):
    """Departure: a flight joins the cluster of its nearest clustered point; the paper uses inspection.

    So do the points that HDBSCAN labels as noise. With no clusters, every flight is in cluster 0.
    """

    setting: ClusterSettings
    mean: list[float]
    scale: list[float]
    axes: list[list[float]]  # at least two where the inputs allow, for plotting
    variance_shares: list[float]
    points: list[list[float]]
    labels: list[int]

    @classmethod
    def fit(cls, inputs: Floats, setting: ClusterSettings) -> Self:
        """Cluster the rows of `inputs`, which must be in random order."""
        mean, deviation = inputs.mean(axis=0), inputs.std(axis=0)
        scale = np.where(deviation > 1e-9, deviation, 1.0)
        standardized = (inputs - mean) / scale
        _, singular, axes = np.linalg.svd(standardized, full_matrices=False)
        axes = axes[: max(2, setting.components)]
        points = standardized @ axes.T
        min_cluster_size = max(_MIN_CLUSTER_ROWS, round(setting.min_cluster_fraction * len(points)))
        labels = np.full(len(points), NOISE)
        if len(points) >= 2 * min_cluster_size:
            from sklearn.cluster import HDBSCAN

            clusterer = HDBSCAN(
                min_cluster_size=min_cluster_size, min_samples=min(min_cluster_size, 15), copy=True
            )
            labels = clusterer.fit_predict(points[:, : setting.components])
        return cls(
            setting=setting,
            mean=mean.tolist(),
            scale=scale.tolist(),
            axes=axes.tolist(),
            variance_shares=(singular**2 / max((singular**2).sum(), 1e-12)).tolist(),
            points=points[:_MAX_STORED_POINTS].round(4).tolist(),
            labels=labels[:_MAX_STORED_POINTS].tolist(),
        )

    def assign_labels(self, inputs: Floats) -> Indices:
        """Return each row's cluster, numbered from 0."""
        labels, component_count = np.array(self.labels), self.setting.components
        clustered = labels != NOISE
        if not clustered.any():
            return np.zeros(len(inputs), dtype=np.intp)
        points = (inputs - self.mean) / self.scale @ np.array(self.axes)[:component_count].T
        ranks = np.unique(labels[clustered], return_inverse=True)[1]
        return ranks[find_nearest(points, np.array(self.points)[clustered, :component_count])]


def _compute_held_out_error(clusters: Clusters, sample: Sample, folds: Indices) -> float:
    labels, error = clusters.assign_labels(sample.inputs), 0.0
    for fold in np.unique(folds):
        is_held_out = folds == fold if folds.any() else np.arange(len(folds)) % 2 == 0
        if is_held_out.all():
            continue
        parent_fit = sample[~is_held_out].fit_least_squares()
        for label in np.unique(labels[is_held_out]):
            fitted, test = (
                sample[~is_held_out & (labels == label)].fit_least_squares(parent_fit),
                sample[is_held_out & (labels == label)],
            )
            error += test.weights @ np.abs((test.inputs @ fitted[:-1] + fitted[-1]) / test.fuel_kg - 1)
    return error


def select_clusters(sample: Sample, folds: Indices) -> Clusters:
    """Departure: the paper gives neither setting, so they are chosen by the error on held-out pairs."""
    width = min(sample.inputs.shape)
    settings = [
        ClusterSettings(components, fraction)
        for components in sorted({min(count, width) for count in (1, 2, 3, 5)})
        for fraction in (0.12, 0.04)
    ]
    candidates = [Clusters.fit(sample.inputs, setting) for setting in settings]
    errors = [_compute_held_out_error(clusters, sample, folds) for clusters in candidates]
    near_best = [
        clusters
        for clusters, error in zip(candidates, errors, strict=True)
        if error <= 1.02 * min(errors) + 1e-9
    ]
    return min(near_best, key=lambda clusters: max(clusters.labels))
