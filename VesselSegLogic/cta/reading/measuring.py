"""Measuring a scan again after its masks have been corrected."""

from ...core.progress import Progress, no_progress
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ..lumen.measure import measure_lumen
from ..lumen.remeasuring import without_new_occlusions
from ..lumen.result import LumenResult
from .gaps import clot_of


def measure_again(
    scan: Volume,
    arteries: Segmentation,
    earlier: LumenResult,
    *,
    after_removal: bool = False,
    progress: Progress = no_progress,
) -> LumenResult:
    """`measure_lumen`, which looks again at the occlusions and absences of an earlier result."""
    clot = clot_of(earlier, scan)
    lumen = measure_lumen(scan, arteries, clot, is_whole_tree=earlier.is_whole_tree, progress=progress)
    return without_new_occlusions(earlier, lumen, after_removal=after_removal)
