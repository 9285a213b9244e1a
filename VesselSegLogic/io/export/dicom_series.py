"""The bone-free angiogram and its rotating projections as derived DICOM series."""

from collections.abc import Iterable, Iterator
from copy import deepcopy

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import DSfloat

from ...core.errors import InputError
from ...core.volume import RAS_TO_LPS, Volume
from .projection import Projector, canvas_around, letter_of, turned_view
from .source import UTF_8, SourceImages

PROJECTION_ANGLES = range(0, 360, 10)
_PROJECTION_PIXELS = (256, 1024)
_DICOM_LETTERS = {"S": "H", "I": "F"}
_LOWEST_HU, _HIGHEST_HU = -1024, np.iinfo(np.int16).max
_KEPT_FROM_SOURCE = ("KVP", "AcquisitionNumber", "PatientPosition", "PositionReferenceIndicator")

Window = tuple[float, float]
"""The HU shown as black and as white."""


def angiogram_images(angiogram: Volume, source: SourceImages, window: Window) -> Iterator[Dataset]:
    """A CT image for each slice, in the source's frame of reference."""
    header = source.headers[0]
    to_lps = RAS_TO_LPS @ angiogram.ijk_to_ras
    row_mm, column_mm = angiogram.spacing_mm[1:]
    along_row, along_column = to_lps[:3, 0] / column_mm, to_lps[:3, 1] / row_mm
    if abs(along_row @ along_column) > 1e-3:
        raise InputError(
            "The angiogram's slices are skewed, which DICOM cannot hold. Harden its transform first."
        )
    source_ras = np.array([frame.ijk_to_ras[:3, 3] for frame in source.frames])
    source_k = angiogram.kji_of(source_ras)[:, 0]
    shared = _shared(uid.CTImageStorage, source.new_series(3, "angiogram without bone"), source, window)
    shared.ImageType = ["DERIVED", "SECONDARY", "AXIAL"]
    shared.DerivationDescription = "Bone set to 0 HU"
    shared.FrameOfReferenceUID = header.FrameOfReferenceUID
    shared.ImageOrientationPatient = _decimals([*along_row, *along_column])
    shared.PixelSpacing = _decimals([row_mm, column_mm])
    (shared.SliceThickness,) = _decimals([abs(np.cross(along_row, along_column) @ to_lps[:3, 2])])
    for keyword in _KEPT_FROM_SOURCE:
        setattr(shared, keyword, header.get(keyword))
    for k, plane in enumerate(angiogram.array):
        image = _image(shared, k + 1, plane)
        image.SourceImageSequence = [_reference(source.frames[np.abs(source_k - k).argmin()].file.header)]
        image.ImagePositionPatient = _decimals(to_lps[:3, 3] + k * to_lps[:3, 2])
        yield image


def projection_images(angiogram: Volume, source: SourceImages, window: Window) -> Iterator[Dataset]:
    """A secondary capture for each angle around the patient's long axis, all of one size and scale."""
    series, projector = source.new_series(4, "rotating MIP"), Projector(angiogram, 0)
    shared = _shared(uid.SecondaryCaptureImageStorage, series, source, window)
    ends = angiogram.corners_ras(margin=0.5)
    centre, half = ends.mean(axis=0), np.ptp(ends, axis=0) / 2
    pixels = int(np.clip(2 * half.max() / angiogram.spacing_mm.min(), *_PROJECTION_PIXELS))
    for number, degrees in enumerate(PROJECTION_ANGLES, start=1):
        right, down = turned_view(degrees)
        reach = max(half[:2]) * right + half[2] * down
        canvas = canvas_around(np.array([centre - reach, centre + reach]), right, down, pixels=pixels)
        image = _image(shared, number, projector.project(canvas))
        image.ImageType = ["DERIVED", "SECONDARY", "MIP"]
        image.DerivationDescription = f"Maximum intensity projection without bone, turned {degrees} degrees"
        image.ConversionType = "WSD"
        image.PatientOrientation = [_DICOM_LETTERS.get(side, side) for side in map(letter_of, (right, down))]
        image.PixelSpacing = _decimals([canvas.pixel_mm] * 2)
        yield image


def new_image(sop_class: str, series: dict, source: SourceImages) -> Dataset:
    """The first image of a CT series of ours in the source's study, still without pixels."""
    header = source.headers[0]
    image = hd.base.SOPClass(
        study_instance_uid=header.StudyInstanceUID,
        sop_instance_uid=uid.generate_uid(),
        sop_class_uid=sop_class,
        instance_number=1,
        modality="CT",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **series,
    )
    image.copy_patient_and_study_information(header)
    image.SpecificCharacterSet = UTF_8
    image.BodyPartExamined = header.get("BodyPartExamined") or "HEADNECK"
    source.mark_lossy(image)
    return image


def _shared(sop_class: str, series: dict, source: SourceImages, window: Window) -> Dataset:
    """What all images of a series have. highdicom checks it against the standard, which is slow."""
    shared = new_image(sop_class, series, source)
    shared.RescaleSlope, shared.RescaleIntercept, shared.RescaleType = 1, 0, "HU"
    shared.WindowCenter, shared.WindowWidth = round(sum(window) / 2), round(window[1] - window[0])
    del shared.SOPInstanceUID, shared.InstanceNumber
    return shared


def _image(shared: Dataset, number: int, hu: np.ndarray) -> Dataset:
    image = Dataset({element.tag: element for element in shared})
    image.preamble, image.file_meta = shared.preamble, deepcopy(shared.file_meta)
    image.InstanceNumber = number
    pixels = hu if hu.dtype.kind in "iu" else np.rint(hu)
    # This also gives the image and its file a UID of their own.
    image.set_pixel_data(pixels.clip(_LOWEST_HU, _HIGHEST_HU).astype("<i2"), "MONOCHROME2", 16)
    return image


def _reference(header: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = header.SOPClassUID, header.SOPInstanceUID
    return item


def _decimals(values: Iterable[float]) -> list[DSfloat]:
    return [DSfloat(round(float(value), 7), auto_format=True) for value in values]
