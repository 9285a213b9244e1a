"""Laying a plain scan over a CT angiogram of the same patient."""

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..io.image import RAS_TO_LPS
from ..io.itk import to_itk
from ..volume import Volume

_WINDOW_HU = (-300, 1200)  # The skin and the bones lead, and padding outside the field of view is air.
_FINEST_MM = 1.0
_COARSE_FACTORS, _FINE_FACTORS = (4,), (2, 1)
_SAMPLES = 20_000
_FEWEST_VOXELS_ALONG_AN_AXIS = 8


def register_rigidly(moving: Volume, fixed: Volume) -> Volume:
    """The moving scan's voxels, turned and shifted to where their anatomy lies in the fixed scan."""
    if min(*moving.array.shape, *fixed.array.shape) < _FEWEST_VOXELS_ALONG_AN_AXIS:
        raise InputError(
            f"Registering takes {_FEWEST_VOXELS_ALONG_AN_AXIS} slices or more. Give whole scans."
        )
    images = _prepared(fixed), _prepared(moving)
    trials = [(_optimise(*images, start, _COARSE_FACTORS), start) for start in _starts(*images)]
    cost, transform = min(trials, key=lambda trial: trial[0])
    if cost >= 0 or _optimise(*images, transform, _FINE_FACTORS) >= 0:
        raise InputError("The two scans cannot be registered. Give scans of the same part of one patient.")
    to_moving = np.eye(4)
    to_moving[:3, :3], to_moving[:3, 3] = (
        np.reshape(transform.GetMatrix(), (3, 3)),
        transform.TransformPoint((0, 0, 0)),
    )
    return Volume(moving.array, RAS_TO_LPS @ np.linalg.inv(to_moving) @ RAS_TO_LPS @ moving.ijk_to_ras)


def _prepared(volume: Volume) -> sitk.Image:
    factors = np.clip(
        np.round(_FINEST_MM / volume.spacing_mm),
        1,
        np.array(volume.array.shape) // _FEWEST_VOXELS_ALONG_AN_AXIS,
    )
    windowed = np.clip(volume.array, *_WINDOW_HU).astype(np.int16, copy=False) - np.int16(_WINDOW_HU[0])
    shrunk = sitk.BinShrink(to_itk(volume.with_array(windowed)), factors[::-1].astype(int).tolist())
    return sitk.Cast(shrunk, sitk.sitkFloat32)


def _starts(fixed: sitk.Image, moving: sitk.Image) -> list[sitk.Euler3DTransform]:
    """Scans of two visits share no origin, but have a like middle. Scans of one visit already lie close."""
    by_mass = sitk.CenteredTransformInitializerFilter.MOMENTS
    centred = sitk.Euler3DTransform(
        sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform(), by_mass)
    )
    middle = np.array(fixed.TransformPhysicalPointToIndex(centred.TransformPoint(centred.GetCenter())))
    do_overlap = np.all((middle >= 0) & (middle < fixed.GetSize()))
    return [centred, sitk.Euler3DTransform(centred.GetCenter())] if do_overlap else [centred]


def _optimise(
    fixed: sitk.Image, moving: sitk.Image, transform: sitk.Euler3DTransform, factors: tuple[int, ...]
) -> float:
    """Improve the transform in place, and return minus the squared correlation; 0 if that fails."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = [min(1.0, _SAMPLES * factor**3 / fixed.GetNumberOfPixels()) for factor in factors]
    method.SetMetricSamplingPercentagePerLevel(shares, 1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetShrinkFactorsPerLevel(factors)
    method.SetSmoothingSigmasPerLevel([_FINEST_MM * (factor - 1) for factor in factors])
    method.SetOptimizerAsRegularStepGradientDescent(
        _FINEST_MM * factors[0] / 2, 0.005 * factors[-1] ** 2, 100, gradientMagnitudeTolerance=1e-10
    )
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform)
    try:
        method.Execute(fixed, moving)
    except RuntimeError:
        return 0.0
    return method.GetMetricValue()
