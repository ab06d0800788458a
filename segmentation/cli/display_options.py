"""The --channels and --contrast options."""

from typing import Annotated

import typer

from segmentation.base.errors import InputError
from segmentation.cli.common import parse_numbers
from segmentation.image.display import DisplaySettings

ChannelsOption = Annotated[
    str | None,
    typer.Option(
        "--channels",
        metavar="N,N...",
        help="The channels to work on, from 1. One is shown in grey, and three as red, green and blue.",
        show_default="the colours, or all",
    ),
]
ContrastOption = Annotated[
    list[str] | None,
    typer.Option(
        "--contrast",
        metavar="[N:]LOW,HIGH",
        help="The file's values that count as black and as full brightness, for channel N or for all. "
        "Repeat it for more channels.",
        show_default="from the image",
    ),
]


def parse_display_options(channels: str | None, contrasts: list[str] | None) -> DisplaySettings:
    """Return the settings that the options describe, or raise `InputError`.

    Args:
        channels: The value of --channels.
        contrasts: The values of --contrast.
    """
    indices = None
    if channels is not None:
        indices = tuple(_parse_channel("--channels", text) for text in channels.split(","))
    limits = {}
    for contrast in contrasts or ():
        channel_text, separator, limits_text = contrast.rpartition(":")
        low, high = parse_numbers("--contrast", limits_text, "LOW,HIGH")
        limits[_parse_channel("--contrast", channel_text) if separator else None] = low, high
    channel_limits = {channel: pair for channel, pair in limits.items() if channel is not None}
    return DisplaySettings(indices, channel_limits, limits.get(None))


def _parse_channel(option_name: str, text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise InputError(f"a channel in {option_name} must be a whole number from 1, got {text!r}")
    return int(text) - 1
