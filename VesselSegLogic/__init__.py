"""Arteries of the head and neck from CT angiography, and their flow from phase-contrast MRI.

Each name is imported on first use, so importing the package loads neither torch nor numba.
"""

from importlib import import_module
from typing import Any

_MODULE_OF = {
    "InputError": "errors",
    "PhaseContrast": "phase_contrast",
    "Segmentation": "segmentation",
    "Volume": "volume",
    "__version__": "version",
    "combine_flows": "flow.combine",
    "compare": "metrics.compare",
    "denoise": "cta.denoise",
    "grow_region": "cta.grow",
    "measure_flow": "flow.measure",
    "measure_reserve": "flow.reserve",
    "read_phase_contrast": "io.pcmri.read",
    "read_segmentation": "io.segmentation",
    "read_volume": "io.volume",
    "segment_cta": "cta.segment",
    "segment_neck": "flow.segment",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
