"""A report's pictures as a series of DICOM secondary captures."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydicom import Dataset, uid

from .dicom_series import new_image
from .source import SourceImages


def key_image_series(pictures: Iterable[tuple[str, np.ndarray]], source: SourceImages) -> Iterator[Dataset]:
    """An image for each caption and its RGB pixels, in the source's study."""
    series = source.new_series(5, "key images")
    for number, (caption, rgb) in enumerate(pictures, start=1):
        image = new_image(uid.SecondaryCaptureImageStorage, series, source)
        image.InstanceNumber, image.ImageType = number, ["DERIVED", "SECONDARY"]
        image.ConversionType, image.PatientOrientation = "WSD", None
        image.ImageComments, image.BurnedInAnnotation = caption, "NO"  # The text in it names no patient.
        image.set_pixel_data(rgb, "RGB", 8, generate_instance_uid=False)
        yield image
