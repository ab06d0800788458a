"""Writing of TIFF files that keep the pixel size and the georeferencing of their source."""

from dataclasses import replace
from typing import Any, BinaryIO

from numpy.typing import NDArray

from segmentation.image.image_data import ColorModel, ImageMetadata, PixelSize
from segmentation.io.tiff_metadata import GDAL_NO_DATA_TAG_CODE

# The photometric interpretation, and the number of samples that it defines.
PHOTOMETRIC_BY_COLOR_MODEL = {
    ColorModel.INDEPENDENT: ("minisblack", 1),
    ColorModel.INVERTED_GRAY: ("miniswhite", 1),
    ColorModel.RGB: ("rgb", 3),
    ColorModel.CMYK: ("separated", 4),
}


def write_tiff(
    stream: BinaryIO,
    values: NDArray[Any],
    metadata: ImageMetadata | None = None,
    *,
    color_model: ColorModel = ColorModel.INDEPENDENT,
    icc_profile: bytes | None = None,
) -> None:
    """Write one compressed page.

    Args:
        stream: The destination.
        values: (H, W) or (H, W, C), of any numeric dtype.
        metadata: Supplies the pixel size, the georeferencing and the no-data value. None writes none.
        color_model: The meaning of the leading channels.
        icc_profile: A color profile to embed, or None.
    """
    import tifffile

    metadata = metadata or ImageMetadata()
    tags = [(*tag, True) for tag in metadata.geotiff_tags]
    if metadata.no_data_value is not None:
        tags.append((GDAL_NO_DATA_TAG_CODE, 2, 0, f"{metadata.no_data_value:.17g}", True))
    photometric, color_count = PHOTOMETRIC_BY_COLOR_MODEL[color_model]
    options: dict[str, Any] = {}
    if metadata.pixel_size and not metadata.geotiff_tags:
        options = _get_resolution_options(metadata.pixel_size)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim == 3:
        options |= {"planarconfig": "contig", "extrasamples": [0] * (values.shape[2] - color_count)}
    tifffile.imwrite(
        stream,
        values,
        photometric=photometric,
        iccprofile=icc_profile,
        compression="zlib",
        compressionargs={"level": 1},
        metadata=None,
        extratags=tags,
        **options,
    )


def write_label_tiff(stream: BinaryIO, labels: NDArray[Any], metadata: ImageMetadata | None) -> None:
    """Write a label map or mask. The source's no-data value is dropped, since it could equal a label.

    Args:
        stream: The destination.
        labels: (H, W) unsigned integers.
        metadata: That of the source image, or None.
    """
    write_tiff(stream, labels, metadata and replace(metadata, no_data_value=None))


def _get_resolution_options(size: PixelSize) -> dict[str, Any]:
    """State the size as ImageJ does. The baseline units cannot be told from a nominal dpi."""
    unit = {"in": "inch"}.get(size.unit, size.unit)
    return {
        "resolution": (1 / size.width, 1 / size.height),
        "resolutionunit": "NONE",
        "description": f"ImageJ=1.11a\nunit={unit}\n",
    }
