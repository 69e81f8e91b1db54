"""Kinematic subpopulations: k-means on the motile cells of a whole experiment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from vetcasa.core.quantities import names_in

FEATURES = (*names_in("speed", "ratio"), "alh_um", "bcf_hz")
MIN_KNOWN_SHARE = 0.8
MIN_CELLS = 50
TRIED = range(2, 6)
_FITTED_CELLS, _SCORED_CELLS = 20_000, 1500


@dataclass(frozen=True)
class Subpopulations:
    labels: NDArray[np.intp]
    """For each cell, from 1 in order of rising speed."""
    features: list[str]
    count: int
    silhouette: float
    """From 1 for groups that lie well apart; under about 0.25, the cells form one cloud."""


def find_subpopulations(
    cells: NDArray[Any], weights: NDArray[np.float64], count: int | None
) -> Subpopulations | None:
    """Group cells by their kinematics. With no `count`, the best silhouette chooses it.

    None if there are too few cells. The same cells always give the same groups.
    """
    if len(cells) < MIN_CELLS:
        return None
    known = [name for name in FEATURES if np.isfinite(cells[name]).mean() >= MIN_KNOWN_SHARE]
    if not (features := [name for name in known if np.nanstd(cells[name]) > 0]):
        return None
    values = np.column_stack([cells[name] for name in features])
    scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    some = np.random.default_rng(0).permutation(len(cells))[:_FITTED_CELLS]
    scored = scores[some[:_SCORED_CELLS]]
    if len(np.unique(scored, axis=0)) <= (count or max(TRIED)):
        return None
    with threadpool_limits(1):  # threads would sum in an order that changes from run to run
        models = [
            KMeans(k, n_init=5, random_state=0).fit(scores[some], sample_weight=weights[some])
            for k in ([count] if count else TRIED)
        ]
        silhouettes = [silhouette_score(scored, model.predict(scored)) for model in models]
        best = models[int(np.argmax(silhouettes))]
        labels = best.predict(scores)
    ranks = best.cluster_centers_[:, 0].argsort().argsort()
    return Subpopulations(1 + ranks[labels], features, best.n_clusters, float(max(silhouettes)))
