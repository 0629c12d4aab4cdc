"""Cross-validation folds that keep alike chips together.

Chips of one vehicle a degree of azimuth apart are near copies, so a random split tests on what it trained on.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import AgglomerativeClustering
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import normalize

from saratr.errors import SaratrError
from saratr.experiments.corruptions import central_crop
from saratr.io.chips import ChipSet
from saratr.references.pooling import mean_pool

GROUPINGS = ("azimuth", "appearance", "serial", "depression", "scene")
SECTORS = 36  # groups a class: 10° of azimuth each, or up to as many clusters of similar chips
_CHIPS_IN_CLUSTER = 3  # on average, at least
_CROP, _POOL = 48, 4


def default_grouping(chips: ChipSet) -> str:
    return "azimuth" if all(info.azimuth is not None for info in chips.infos) else "appearance"


def grouped_folds(chips: ChipSet, folds: int, group_by: str, seed: int) -> list[tuple[NDArray, NDArray]]:
    """Training and test indices of each fold. Every chip is tested once, apart from its whole group."""
    if folds < 2:
        raise SaratrError("Cross-validation needs at least 2 folds.")
    labels = chips.labels
    groups = np.unique(_groups(chips, group_by, folds), return_inverse=True)[1]
    for label in np.unique(labels):
        count = len(np.unique(groups[labels == label]))
        if count < folds:
            remedy = f"--folds {count}" if count > 1 else "more chips, another --group-by"
            raise SaratrError(
                f"{folds} folds need {folds} groups of chips in each class, but grouped by {group_by}, the "
                f"class '{label}' has {count}. Use {remedy}, or separate --train and --test chips."
            )
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    return list(splitter.split(labels, labels, groups))


def _groups(chips: ChipSet, group_by: str, folds: int) -> list:
    """All classes share a sector. Held out of one class alone, it would draw that class to the others."""
    if group_by not in GROUPINGS:
        raise SaratrError(f"Unknown grouping {group_by!r}. Choose from: {', '.join(GROUPINGS)}.")
    if group_by == "appearance":
        return _similar_chips(chips, folds).tolist()
    values = [getattr(info, group_by) for info in chips.infos]
    if None in values:
        raise SaratrError(f"{values.count(None)} chips have no known {group_by} to group them by.")
    return [int(value % 360 * SECTORS / 360) for value in values] if group_by == "azimuth" else values


def _similar_chips(chips: ChipSet, folds: int) -> NDArray:
    """Clusters within each class of blurred thumbnails, which mostly show which way the target points."""
    crops = (np.sqrt(central_crop(chip.magnitude, (_CROP, _CROP))) for chip in chips)
    thumbnails = normalize([mean_pool(crop, _POOL).ravel() for crop in crops])
    labels = chips.labels
    clusters = np.arange(len(chips))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = max(folds, min(SECTORS, len(members) // _CHIPS_IN_CLUSTER))
        if count < len(members):
            # Numbered by members of the class, so that no two classes share a number.
            clusters[members] = members[AgglomerativeClustering(count).fit_predict(thumbnails[members])]
    return clusters
