"""Pixel size, georeferencing, channel names and timing in ImageJ, OME, GeoTIFF and baseline TIFF tags."""

import contextlib
import functools
import itertools
import math
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from segmentation.geometry.lengths import METERS_PER_UNIT
from segmentation.image.image_data import ImageMetadata, PixelSize, TiffTag

if TYPE_CHECKING:
    import tifffile

# ModelPixelScale, ModelTiepoint, ModelTransformation, the three GeoKey tags, and RPCCoefficient.
GEOTIFF_TAG_CODES = 33550, 33922, 34264, 34735, 34736, 34737, 50844
GDAL_NO_DATA_TAG_CODE = 42113
UNIT_SPELLINGS = {
    "nm": ("nanometer", "nanometre"),
    "um": ("\u00b5m", "\u03bcm", "\\u00b5m", "micron", "micrometer", "micrometre"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    "km": ("kilometer", "kilometre"),
    "in": ("inch", "inches"),
    "ft": ("foot", "feet"),
}
SECONDS_PER_UNIT = {
    **dict.fromkeys(("us", "\u00b5s", "\\u00b5s", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
# The resolutions that cameras, screens and printers write, whatever the image shows.
NOMINAL_DPIS = (
    1,
    2.54,
    25.4,
    72,
    75,
    96,
    100,
    120,
    144,
    150,
    180,
    192,
    200,
    240,
    254,
    300,
    314,
    350,
    400,
    600,
    1200,
)
# No camera, printer or flatbed scanner states a higher resolution, so one above it is a calibration.
MAX_NOMINAL_DPI = 12_800
TIFF_UNIT_BY_CODE = {2: "in", 3: "cm", 4: "mm", 5: "um"}
# EPSG codes of linear units: metre, foot, US survey foot.
GEOTIFF_UNIT_BY_CODE = {9001: ("m", 1.0), 9002: ("ft", 1.0), 9003: ("ft", 1.000002)}
# GeoTIFF 1.1 omits the unit of an EPSG system. These are in metres: UTM zones and common national grids.
METRIC_EPSG_CODES = {
    *range(32601, 32661), *range(32701, 32761), *range(25828, 25839), *range(26901, 26924),
    *range(28348, 28359), *range(7846, 7860), *range(31965, 31986), *range(6328, 6349),
    2056, 2154, 2180, 2193, 3006, 3035, 3067, 3577, 5070, 27700, 28992, 31370,
}  # fmt: skip
# Mercator and equirectangular world maps, whose scale depends on the latitude.
WORLD_MAP_EPSG_CODES = 3395, 3785, 3857, 4087


def read_tiff_metadata(tiff: "tifffile.TiffFile", directory: Any, series_index: int) -> ImageMetadata:
    """Return the metadata of a page in its stored orientation, with a page count of 1.

    Args:
        tiff: An open file.
        directory: The `tifffile.TiffPage` of the page's first plane.
        series_index: The index of the page's image in the OME metadata.
    """
    ome_pixels = _find_ome_pixels(tiff, series_index)
    channel_names = [channel.get("Name", "") for channel in ome_pixels.findall("{*}Channel")]
    geotiff_tags: tuple[TiffTag, ...] = tuple(
        (tag.code, int(tag.dtype), tag.count, tag.value)
        for tag in directory.tags
        if tag.code in GEOTIFF_TAG_CODES
    )
    pixel_size = no_data_value = None
    # Malformed metadata does not prevent reading the pixels.
    with contextlib.suppress(ArithmeticError, LookupError, TypeError, ValueError):
        if geotiff_tags:
            pixel_size = _read_geotiff_pixel_size(directory.geotiff_tags or {})
        else:
            pixel_size = _read_ome_pixel_size(ome_pixels) or _read_resolution_tags(tiff, directory)
    with contextlib.suppress(ValueError):
        no_data_value = float(str(directory.tags.valueof(GDAL_NO_DATA_TAG_CODE)).replace(",", "."))
    names = tuple(channel_names) if all(channel_names) else ()
    return ImageMetadata(pixel_size, geotiff_tags, names, no_data_value=no_data_value)


def read_frame_times(
    tiff: "tifffile.TiffFile", series_index: int, time_indices: list[int]
) -> list[float] | None:
    """Return the seconds since the first of some time points, or None if the file states no timing.

    Args:
        tiff: An open ImageJ or OME stack.
        series_index: The index of the time series in the OME metadata.
        time_indices: Increasing positions on the time axis.
    """
    pixels = _find_ome_pixels(tiff, series_index)
    with contextlib.suppress(LookupError, ValueError):
        timestamps: dict[int, float] = {}
        for plane in pixels.findall("{*}Plane[@DeltaT]"):
            seconds = float(plane.attrib["DeltaT"]) * SECONDS_PER_UNIT[plane.get("DeltaTUnit", "s")]
            timestamps.setdefault(int(plane.attrib["TheT"]), seconds)
        times = [timestamps[index] - timestamps[time_indices[0]] for index in time_indices]
        if all(earlier < later < math.inf for earlier, later in itertools.pairwise(times)):
            return times
    with contextlib.suppress(LookupError, TypeError, ValueError):
        # ImageJ's `fps` is the speed of its animation, not that of the acquisition.
        imagej = tiff.imagej_metadata or {}
        interval = float(pixels.get("TimeIncrement") or imagej["finterval"])
        interval *= SECONDS_PER_UNIT[str(pixels.get("TimeIncrementUnit") or imagej.get("tunit", "s")).lower()]
        if 0 < interval < math.inf:
            return [(index - time_indices[0]) * interval for index in time_indices]
    return None


def convert_resolution(x_density: float, y_density: float, unit: str) -> PixelSize | None:
    """Return the pixel size for a resolution field, or None if it may be a nominal dpi.

    Args:
        x_density: Pixels per `unit` along x.
        y_density: Pixels per `unit` along y.
        unit: A key of `METERS_PER_UNIT`. Cameras and printers use inches, microscopes metric units.
    """
    dpi = x_density * METERS_PER_UNIT["in"] / METERS_PER_UNIT[unit]
    if not min(dpi, y_density) > 0 or _is_nominal_dpi(dpi) or (unit == "in" and dpi <= MAX_NOMINAL_DPI):
        return None
    output_unit = "um" if dpi > 254 else "mm"
    factor = METERS_PER_UNIT[unit] / METERS_PER_UNIT[output_unit]
    return _create_pixel_size(factor / x_density, factor / y_density, output_unit)


def _is_nominal_dpi(dpi: float) -> bool:
    return any(math.isclose(dpi, nominal_dpi, rel_tol=0.005) for nominal_dpi in NOMINAL_DPIS)


def _parse_unit(text: object) -> str | None:
    spelling = str(text).strip().lower()
    return next(
        (
            unit
            for unit, names in UNIT_SPELLINGS.items()
            if {spelling, spelling.removesuffix("s")} & {unit, *names}
        ),
        None,
    )


def _create_pixel_size(width: float, height: float, unit: str | None) -> PixelSize | None:
    if unit is None or not (0 < width < math.inf and 0 < height < math.inf):
        return None
    return PixelSize(float(f"{width:.12g}"), float(f"{height:.12g}"), unit)


def _find_ome_pixels(tiff: "tifffile.TiffFile", series_index: int) -> ElementTree.Element:
    """Return the Pixels element of an image, which is empty if the file has none."""
    elements = _parse_ome_pixels(tiff.ome_metadata) if tiff.ome_metadata else []
    return elements[series_index] if series_index < len(elements) else ElementTree.Element("Pixels")


@functools.lru_cache(maxsize=1)
def _parse_ome_pixels(xml: str) -> list[ElementTree.Element]:
    with contextlib.suppress(ElementTree.ParseError):
        return ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    return []


def _read_ome_pixel_size(pixels: ElementTree.Element) -> PixelSize | None:
    x_unit, y_unit = (_parse_unit(pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "XY")
    if "PhysicalSizeX" not in pixels.attrib or x_unit is None or y_unit is None:
        return None
    width = float(pixels.attrib["PhysicalSizeX"])
    if "PhysicalSizeY" not in pixels.attrib:
        return _create_pixel_size(width, width, x_unit)
    height = float(pixels.attrib["PhysicalSizeY"]) * METERS_PER_UNIT[y_unit] / METERS_PER_UNIT[x_unit]
    return _create_pixel_size(width, height, x_unit)


def _read_resolution_tags(tiff: "tifffile.TiffFile", directory: Any) -> PixelSize | None:
    if tiff.is_lsm and (lsm := tiff.lsm_metadata):
        return _create_pixel_size(lsm["VoxelSizeX"] * 1e6, lsm["VoxelSizeY"] * 1e6, "um")
    x_density, y_density = (
        directory.tags[name].value[0] / directory.tags[name].value[1]
        for name in ("XResolution", "YResolution")
    )
    imagej = tiff.imagej_metadata or {}
    if "unit" not in imagej:
        unit = TIFF_UNIT_BY_CODE.get(directory.resolutionunit)
        return convert_resolution(x_density, y_density, unit) if unit else None
    unit = _parse_unit(imagej["unit"])
    # ImageJ adopts the nominal dpi of a photo as its calibration, and saves it again.
    if unit is None or (unit == "in" and _is_nominal_dpi(x_density)):
        return None
    y_factor = METERS_PER_UNIT[_parse_unit(imagej.get("yunit")) or unit] / METERS_PER_UNIT[unit]
    return _create_pixel_size(1 / x_density, y_factor / y_density, unit)


def _read_geotiff_pixel_size(keys: dict[str, Any]) -> PixelSize | None:
    """Return the ground size of a pixel in a projected system. Degrees are not a length."""
    epsg_code = keys.get("ProjectedCSTypeGeoKey")
    if keys.get("GTModelTypeGeoKey", 1) != 1 or epsg_code in WORLD_MAP_EPSG_CODES:
        return None
    default_unit_code = 9001 if epsg_code in METRIC_EPSG_CODES else 0
    unit, factor = GEOTIFF_UNIT_BY_CODE[keys.get("ProjLinearUnitsGeoKey", default_unit_code)]
    if "ModelPixelScale" in keys:
        width, height = map(abs, keys["ModelPixelScale"][:2])
    else:
        matrix = keys["ModelTransformation"]
        width, height = (math.hypot(matrix[0][column], matrix[1][column]) for column in (0, 1))
    return _create_pixel_size(width * factor, height * factor, unit)
