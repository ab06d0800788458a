"""Video decoding and object tracking. See docs/api.md."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from tracking.box_tracker.state import State
    from tracking.box_tracker.tracker import MultiTracker, Tracker
    from tracking.mask_tracker.tracker import MaskTracker
    from tracking.video.base import Video
    from tracking.video.factory import open_video

__all__ = ["MaskTracker", "MultiTracker", "State", "Tracker", "Video", "open_video"]

# Names are imported on first use, so that image segmentation starts without FFmpeg and OpenCV.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "mask_tracker.tracker": ["MaskTracker"],
        "box_tracker.state": ["State"],
        "box_tracker.tracker": ["MultiTracker", "Tracker"],
        "video.factory": ["open_video"],
        "video.base": ["Video"],
    },
)
