"""The names below and beyond the trunks: the arch's branches, and the circle of Willis."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ....core import arteries as a
from ....core.findings import Finding
from ....core.morphology import components_of, touching_pairs
from ....core.segmentation import Segmentation
from ....core.volume import Volume
from ..prediction import Prediction, Voxels

_RIGHT_TREE = (
    *((a.AORTA, a.BCT), (a.BCT, a.RSA), (a.BCT, a.RCCA), (a.RSA, a.RVA), (a.RICA, a.RMCA), (a.RICA, a.RACA)),
    *((a.RICA, a.RPCOM), (a.BA, a.RPCA), (a.RPCOM, a.RPCA), (a.RACA, a.ACOM), (a.RCCA, a.RICA)),
)
_TREE = (
    *_RIGHT_TREE,
    *((a.mirrored(one), a.mirrored(other)) for one, other in _RIGHT_TREE),
    (a.AORTA, a.LSA),
)
_MEETS = np.eye(len(a.ARTERIES) + 1, dtype=bool)
for _one, _other in _TREE:
    _MEETS[_one.label, _other.label] = _MEETS[_other.label, _one.label] = True

_MIRRORED = np.array([a.mirrored(artery).label - 1 for artery in a.ARTERIES])
_COMMUNICATING = (a.RPCOM, a.LPCOM, a.ACOM)
_INTRACRANIAL = [artery.label for artery in a.ARTERIES if artery == a.BA or artery.label >= a.RMCA.label]
_SMOOTHING_ROUNDS = 3
_UNNAMED_WORTH = 0.7
_ACOM_WORTH = 2.0  # It is so short that smoothing halves its votes.
_LEAST_ALONE_MM3, _LEAST_ALONE_VOTE = 20, 0.6
_LEAST_COMMUNICATING_MM3 = 2
_LARGEST_TRUNK_PATCH_MM3 = 300
_FIRM_VOTE, _TALLEST_COIL_MM = 0.8, 30  # For a larger patch, such as a coil that touches itself.
_LEAST_CANAL_MM3, _BESIDE_MM = 100, 3
_COMMON_CAROTID_VOTE = 0.25
_BIFURCATION_MM = 15


def _smoothed(votes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each voxel's votes, averaged with its neighbours' along the lumen."""
    touching = sparse.coo_array((np.ones(len(pairs), np.float32), pairs.T), shape=(len(votes),) * 2)
    around = (touching + touching.T + sparse.eye_array(len(votes), dtype=np.float32)).tocsr()
    for _ in range(_SMOOTHING_ROUNDS):
        votes = around @ votes / around.sum(axis=1)[:, None]
    return votes


def _proposed(votes: np.ndarray, labels: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest name of each voxel that has none, and the connected pieces of one such name."""
    is_open = labels == a.UNNAMED.label
    proposed = np.where(is_open, votes.argmax(axis=1) + 1, labels)
    is_alike = np.equal(*proposed[pairs].T) & np.equal(*is_open[pairs].T)
    return proposed, components_of(pairs[is_alike], len(labels))


def _branch_labels(lumen: Voxels, labels: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Give each unnamed piece its likeliest name, if it joins an artery that the tree allows or is sure."""
    pairs = touching_pairs(lumen.region)
    is_open = labels == a.UNNAMED.label
    open_pairs = np.cumsum(is_open)[pairs[is_open[pairs].all(axis=1)]] - 1
    votes = np.zeros_like(lumen.names)
    votes[is_open] = _smoothed(lumen.names[is_open], open_pairs)
    votes[:, a.UNNAMED.label - 1] *= _UNNAMED_WORTH
    votes[:, a.ACOM.label - 1] *= _ACOM_WORTH
    proposed, pieces = _proposed(votes, labels, pairs)
    mm3 = np.bincount(pieces)[pieces] * spacing_mm**3
    either_side = (votes + votes[:, _MIRRORED] * (np.arange(len(_MIRRORED)) != _MIRRORED))[
        np.arange(len(votes)), proposed - 1
    ]
    mean_vote = (np.bincount(pieces, either_side) / np.bincount(pieces))[pieces]
    is_communicating = np.isin(proposed, [artery.label for artery in _COMMUNICATING])
    is_branch = proposed > a.UNNAMED.label
    heights_mm = lumen.kji[:, 0] * spacing_mm
    above_mm = heights_mm - heights_mm[np.unique(pieces, return_index=True)[1]][pieces]
    is_firm = (mean_vote >= _FIRM_VOTE) & ~np.isin(pieces, pieces[above_mm > _TALLEST_COIL_MM])
    may_join = np.where(
        is_branch,
        mm3 >= is_communicating * _LEAST_COMMUNICATING_MM3,
        is_firm | (mm3 <= _LARGEST_TRUNK_PATCH_MM3),
    )
    is_sure = is_branch & ~is_communicating & (mm3 >= _LEAST_ALONE_MM3) & (mean_vote >= _LEAST_ALONE_VOTE)
    is_sure &= (labels < a.UNNAMED.label).any()  # Without a carotid or a vertebral, it is no head or neck.
    is_internal = np.isin(proposed, (a.RICA.label, a.LICA.label))
    one, other = np.r_[pairs, pairs[:, ::-1]].T
    # A piece that is voted a carotid or a vertebral may only lengthen that artery, or be a stump.
    meets = np.where(
        is_branch[other] | (proposed[other] == a.BA.label) | (is_firm & is_internal)[other],
        _MEETS[proposed[one], proposed[other]],
        proposed[one] == proposed[other],
    )
    joins = np.array([one, other])[:, meets & may_join[other] & (pieces[one] != pieces[other])]
    is_named = _joined(~is_open, pieces, joins)
    # What hangs only on its twin of the other side is more of that twin. Only the A2s touch by nature.
    twins = _MIRRORED[proposed - 1] + 1
    is_turned = np.isin(pieces, pieces[other[is_named[one] & (proposed[one] == twins[other])]])
    is_turned &= ~is_named & ~np.isin(proposed, (a.RACA.label, a.LACA.label))
    is_named = _joined(is_named | (is_sure & ~is_turned), pieces, joins)
    return np.select([is_named, is_turned & is_sure], [proposed, twins], labels).astype(np.uint8)


def _joined(is_named: np.ndarray, pieces: np.ndarray, joins: np.ndarray) -> np.ndarray:
    """The named voxels, with each piece that `joins` lead to from them."""
    while len(reached := pieces[joins[1, is_named[joins[0]] & ~is_named[joins[1]]]]):
        is_named = is_named | np.isin(pieces, reached)
    return is_named


def name_branches(found: Prediction, volume: Volume) -> Prediction:
    """After `name_trunks`."""
    labels, is_lumen = found.labels.copy(), found.near.logits > 0
    if is_lumen.any():
        labels[is_lumen] = _branch_labels(found.lumen, labels[is_lumen], found.scan.spacing_mm[0])
    return replace(found, labels=labels)


def _runs_in_bone(found: Prediction, kji: np.ndarray) -> bool:
    """Whether some of these voxels have bone on both sides, as a carotid has in its canal."""
    steps = round(_BESIDE_MM / found.scan.spacing_mm[0]) * np.eye(3, dtype=int)
    beside = (kji[:, None, None] + np.array([steps, -steps])).clip(0, np.array(found.bone.shape) - 1)
    is_bone = (found.bone[*np.moveaxis(beside, -1, 0)] > 0) & (
        found.tissues[*np.moveaxis(beside, -1, 0)] == 0
    )
    return bool(is_bone.all(axis=1).any(axis=1).sum() * found.scan.voxel_volume_mm3 >= _LEAST_CANAL_MM3)


def check_carotids(found: Prediction, volume: Volume) -> Prediction:
    """A common carotid ends at its bifurcation, and only that or the skull base shows an internal carotid."""
    labels, heights_mm = found.labels.copy(), found.near.kji[:, 0] * found.scan.spacing_mm[0]
    sides = [(a.RICA, a.RECA, a.RCCA), (a.LICA, a.LECA, a.LCCA)]
    for internal, external, common in sides:
        if (own := labels == external.label).any() and internal.label not in labels:
            runs_on_mm = heights_mm[labels == common.label].max(initial=0) - heights_mm[own].min()
            labels[own] = (a.UNNAMED if runs_on_mm > _BIFURCATION_MM else external).label
    present = set(np.unique(labels).tolist())
    is_shown = present & set(_INTRACRANIAL) or any({each.label for each in side} <= present for side in sides)
    if not is_shown and not _runs_in_bone(
        found, found.near.kji[np.isin(labels, (a.RICA.label, a.LICA.label))]
    ):
        for internal, _, common in sides:
            if (own := labels == internal.label).any():
                is_common = found.near.names[own, common.label - 1].mean() > _COMMON_CAROTID_VOTE
                labels[own] = (common if is_common else a.UNNAMED).label
    return replace(found, labels=labels)


def communicating_findings(arteries: Segmentation) -> list[Finding]:
    """Which communicating arteries are seen, if the circle of Willis is in view."""
    if not {a.RACA.label, a.LACA.label, a.RPCA.label, a.LPCA.label} & set(arteries.names):
        return []
    seen, unseen = (
        ", ".join(artery.name for artery in _COMMUNICATING if (artery.label in arteries.names) == is_seen)
        or "none"
        for is_seen in (True, False)
    )
    message = f"Communicating arteries found: {seen}. Not found: {unseen}. One under 1 mm may be missed."
    return [Finding("communicating_arteries", message)]
