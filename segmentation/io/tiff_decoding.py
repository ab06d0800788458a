"""Decoding of the pages of a TIFF file."""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from segmentation.base.errors import InputError
from segmentation.image.conversion import check_image_size
from segmentation.image.image_data import ColorModel, ImageData, ImageMetadata
from segmentation.io.pillow_decoding import convert_pillow_image, open_with_pillow
from segmentation.io.raw_files import RAW_FILE_MESSAGE
from segmentation.io.stored_image import finalize_image, orient_metadata
from segmentation.io.tiff_layout import open_tiff, read_layout
from segmentation.io.tiff_metadata import read_tiff_metadata

MAX_PAGE_BYTE_COUNT = 4 * 2**30
# Values of the PhotometricInterpretation, Compression and ExtraSamples tags.
MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, SEPARATED, YCBCR = 0, 1, 2, 3, 5, 6
RAW_PHOTOMETRICS = 32803, 34892
JPEG_COMPRESSION = 7
ASSOCIATED_ALPHA, UNASSOCIATED_ALPHA = 1, 2
COLOR_MODEL_BY_PHOTOMETRIC = {
    MIN_IS_WHITE: ColorModel.INVERTED_GRAY,
    MIN_IS_BLACK: ColorModel.INDEPENDENT,
    RGB: ColorModel.RGB,
    PALETTE: ColorModel.RGB,
    SEPARATED: ColorModel.CMYK,
}


class TiffDecoder:
    """Random access to the pages of an open TIFF file. Not thread-safe.

    Args:
        stream: An open file. The caller closes it.

    Attributes:
        tiff: The parsed file.
        layout: Its pages.

    Raises:
        InputError: It is a camera's raw file.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.tiff = open_tiff(stream)
        if self._is_raw():
            raise InputError(RAW_FILE_MESSAGE)
        self.layout = read_layout(stream)
        # The frames of a time series share their metadata, whose XML grows with their number.
        self._metadata_by_series: dict[int, ImageMetadata] = {}

    def read_metadata(self, page: int) -> ImageMetadata:
        """Return the metadata of the upright page, without decoding pixels.

        Args:
            page: The page index, from 0.
        """
        directory = self._get_directory(self.layout.get_page(page).planes[0])
        return orient_metadata(self._read_stored_metadata(page), directory.tags.valueof("Orientation"))

    def decode_page(self, page: int) -> ImageData:
        """Return the upright page with all its channels.

        Args:
            page: The page index, from 0.
        """
        entry = self.layout.get_page(page)
        planes = entry.planes
        directory = self._get_directory(planes[0])
        check_image_size(directory.imagewidth, directory.imagelength)
        if (byte_count := directory.nbytes * len(planes)) > MAX_PAGE_BYTE_COUNT:
            raise InputError(
                f"the page has {byte_count / 2**30:.1f} GiB of values; "
                f"the limit is {MAX_PAGE_BYTE_COUNT >> 30} GiB"
            )
        is_jpeg = directory.photometric == YCBCR and directory.compression == JPEG_COMPRESSION
        if directory.photometric not in COLOR_MODEL_BY_PHOTOMETRIC and not is_jpeg:
            pillow_image = open_with_pillow(self._stream)
            pillow_image.seek(planes[0])
            # Pillow applies the orientation of a TIFF itself.
            return finalize_image(
                replace(convert_pillow_image(pillow_image), metadata=self.read_metadata(page))
            )
        layers = [self._decode_plane(plane, is_channel=len(planes) > 1) for plane in planes]
        image = replace(layers[0], metadata=self._read_stored_metadata(page))
        if len(layers) > 1:
            values = np.dstack([layer.values for layer in layers])
            values = np.moveaxis(values, 2, 0) if entry.are_rows else values
            image = replace(image, values=values, color_model=ColorModel.INDEPENDENT, icc_profile=None)
        return finalize_image(image, directory.tags.valueof("Orientation"))

    def _is_raw(self) -> bool:
        """The first directory of most raw formats is a thumbnail, and a subdirectory has the sensor data."""
        first = self.tiff.pages.first
        directories = [first, *(first.pages or ())]
        return first.is_dng or any(
            directory.keyframe.photometric in RAW_PHOTOMETRICS for directory in directories
        )

    def _read_stored_metadata(self, page: int) -> ImageMetadata:
        entry = self.layout.get_page(page)
        if entry.time_index is not None and entry.series_index in self._metadata_by_series:
            return self._metadata_by_series[entry.series_index]
        metadata = read_tiff_metadata(self.tiff, self._get_directory(entry.planes[0]), entry.series_index)
        metadata = replace(metadata, page_count=len(self.layout.pages))
        if entry.time_index is not None:
            self._metadata_by_series[entry.series_index] = metadata
        return metadata

    def _get_directory(self, plane: int) -> Any:
        """Return the tags of a plane. A stack with one directory stores its planes one after another."""
        return self.tiff.pages[plane if plane < self.layout.directory_count else 0].aspage()

    def _read_samples(self, plane: int) -> NDArray[Any]:
        directory = self._get_directory(plane)
        if plane < self.layout.directory_count:
            samples = directory.asarray()
        else:
            self.tiff.filehandle.seek(directory.dataoffsets[0] + plane * directory.nbytes)
            dtype = self.tiff.byteorder + directory.dtype.char
            samples = self.tiff.filehandle.read_array(dtype, directory.size).reshape(directory.shape)
        if "Z" in directory.axes or samples.dtype.kind not in "buif":
            raise InputError(f"a TIFF with axes {directory.axes} and dtype {samples.dtype} is not supported")
        samples = np.atleast_3d(np.moveaxis(samples, 0, -1) if directory.axes[0] == "S" else samples)
        return samples.astype(np.uint8) if samples.dtype == bool else samples

    def _decode_plane(self, plane: int, *, is_channel: bool) -> ImageData:
        directory = self._get_directory(plane)
        values = self._read_samples(plane)
        color_model = COLOR_MODEL_BY_PHOTOMETRIC.get(directory.photometric, ColorModel.RGB)
        bit_depth = directory.bitspersample if directory.bitspersample in range(1, 8) else None
        alpha, alpha_type = None, None
        for index, sample_type in enumerate(directory.extrasamples, -len(directory.extrasamples)):
            if alpha is None and sample_type in (ASSOCIATED_ALPHA, UNASSOCIATED_ALPHA):
                alpha, alpha_type = values[..., index], sample_type
                values = np.delete(values, index, axis=2)
        if alpha is not None and (bit_depth or alpha.dtype.name not in ("uint8", "uint16")):
            alpha = np.nan_to_num(alpha / max(np.nanmax(alpha), 1))  # No full-scale value is defined.
        if directory.photometric == PALETTE:
            if is_channel or self.tiff.is_imagej or self.tiff.is_ome:
                color_model = ColorModel.INDEPENDENT  # The palette is a lookup table for intensities.
            else:
                palette = (
                    directory.colormap.T >> 8 if directory.colormap.max() > 255 else directory.colormap.T
                )
                values, bit_depth = palette.astype(np.uint8)[values[..., 0]], None
        image = ImageData(
            values,
            color_model=color_model,
            alpha=alpha,
            is_premultiplied=alpha_type == ASSOCIATED_ALPHA,
            icc_profile=directory.iccprofile,
            bit_depth=bit_depth,
        )
        has_color = image.channel_count >= image.color_channel_count
        return image if has_color else replace(image, color_model=ColorModel.INDEPENDENT)
