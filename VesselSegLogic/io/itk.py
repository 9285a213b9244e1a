"""Images to and from SimpleITK, and the files that it reads and writes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..volume import Volume
from .image import RAS_TO_LPS, Image, damaged, unplaced
from .limits import check_size

_FASTEST_COMPRESSION = 1


def to_itk(volume: Volume) -> sitk.Image:
    """A copy of the volume in ITK's LPS space. A shear is kept in the direction matrix."""
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    if array.dtype == np.float16:
        array = array.astype(np.float32)
    image = sitk.GetImageFromArray(array.astype(array.dtype.newbyteorder("="), copy=False), isVector=False)
    ijk_to_lps = RAS_TO_LPS @ volume.ijk_to_ras
    spacing = volume.spacing_mm[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    return image


def read_itk(path: Path, kind: str) -> Image:
    """Read a file whose `kind` is ``"NRRD"`` or ``"MetaImage"``."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO({"NRRD": "NrrdImageIO", "MetaImage": "MetaImageIO"}[kind])
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_size([*reader.GetSize(), reader.GetNumberOfComponents()], path.name)
        metadata = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        if reader.GetDimension() < 3 or (kind == "NRRD" and "NRRD_space" not in metadata):
            raise unplaced(path)
        if not all(reader.GetSpacing()):
            raise InputError(f"{path.name} has a voxel spacing of zero. Correct it in the header.")
        image = reader.Execute()
    except RuntimeError as error:
        raise damaged(path, kind) from error
    array = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    return Image(array.reshape(-1, *image.GetSize()[2::-1]), _ijk_to_ras(image), metadata)


def _ijk_to_ras(image: sitk.Image) -> np.ndarray:
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = direction[:3, :3] * image.GetSpacing()[:3]
    ijk_to_lps[:3, 3] = image.GetOrigin()[:3]
    return RAS_TO_LPS @ ijk_to_lps


def write_itk(volume: Volume, path: Path, *, compress: bool, metadata: Mapping[str, str]) -> None:
    """Write the format that the file's name gives, with extra header fields where it has room for them."""
    image = to_itk(volume)
    for key, value in metadata.items():
        image.SetMetaData(key, value)
    try:
        sitk.WriteImage(image, str(path), compress, _FASTEST_COMPRESSION)
    except RuntimeError as error:
        raise InputError(
            f"{path.name} could not be written. Choose a folder that exists, is writable and has free space."
        ) from error
