"""`Selector`: an object's mask from clicks, strokes and a box."""

import numpy as np
from numpy.typing import ArrayLike

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import Mask, UInt8Array
from segmentation.base.errors import InputError
from segmentation.geometry.mask_patch import Box
from segmentation.image.conversion import convert_to_rgb, convert_to_uint8
from segmentation.image.pyramid import build_pyramid
from segmentation.rendering.cutout import CutoutOptions, create_cutout
from segmentation.selection.applied_prediction import AppliedPrediction
from segmentation.selection.backend import DEFAULT_SELECTION_BACKEND, LazyPredictor, SelectionRequest


class Selector:
    """Selects one object in an image. Each method returns the new (H, W) bool mask.

    A positive prompt only adds pixels and a negative one only removes them. Either changes only
    the pixels that are connected to it. Points are `x, y` from the top-left pixel.

    Args:
        image: As for `segment`. It is copied and prepared once, in the constructor.
        backend: "graph_cut", or "neural", which needs fewer clicks and the model that
            `modeseek model download` installs.
    """

    def __init__(self, image: ArrayLike, *, backend: str = DEFAULT_SELECTION_BACKEND) -> None:
        self._image = convert_to_uint8(convert_to_rgb(image, copy=True))
        self._predictor = LazyPredictor(build_pyramid(self._image), backend)
        self._predictor.prepare_predictor()
        self._annotation = Annotation.create_empty(self._image.shape)
        self._last_prediction: AppliedPrediction | None = None

    @property
    def mask(self) -> Mask:
        """A copy of the current selection."""
        return self._annotation.selection.copy()

    def click(self, x: float, y: float, positive: bool = True) -> Mask:
        """Add or remove the object at one pixel.

        Args:
            x: Column, in pixels.
            y: Row, in pixels.
            positive: True adds to the selection, False removes from it.
        """
        return self.stroke([(x, y)], positive)

    def stroke(self, points: ArrayLike, positive: bool = True) -> Mask:
        """Add or remove everything that a polyline crosses.

        Args:
            points: (n, 2) x, y of the vertices in pixels, all inside the image.
            positive: True adds to the selection, False removes from it.
        """
        vertices = np.asarray(points, float)
        if vertices.ndim != 2 or vertices.shape[1] != 2 or len(vertices) == 0:
            raise InputError(
                f"points must be a list of x, y points with shape (n, 2), n >= 1, got shape {vertices.shape}"
            )
        height, width = self._image.shape[:2]
        for x, y in vertices:
            if not (0 <= x < width and 0 <= y < height):
                raise InputError(f"the point {x:g},{y:g} is outside the {width} x {height} photo")
        return self._apply_prompt(Prompt.from_stroke(vertices.astype(np.int32), bool(positive)))

    def box(self, x: float, y: float, w: float, h: float) -> Mask:
        """Add the object that fills a box. The box may extend past the image border.

        Args:
            x: Left edge, in pixels.
            y: Top edge, in pixels.
            w: Width in pixels, above 0.
            h: Height in pixels, above 0.
        """
        return self._apply_prompt(Prompt.from_rectangle((x, y, w, h), Box.from_shape(self._image.shape)))

    def cycle_candidate(self) -> Mask:
        """Replace the last prompt's mask with the next one that fits it: a part, or the whole object.

        The neural backend has up to four candidates. Nothing changes with the graph-cut backend, before
        the first prompt, or after `undo`.
        """
        if last := self._last_prediction:
            request = last.create_next_request()
            change = self._predictor.predict_change(request)
            self._annotation.update_selection(change, request.prompt.positive)
            self._annotation.update_selection(last.find_reverted_pixels(change), not request.prompt.positive)
            self._annotation.commit_edit()
            self._last_prediction = AppliedPrediction(request, change)
        return self.mask

    def undo(self) -> Mask:
        """Undo the last click, stroke, box or change of candidate, if there is one."""
        self._last_prediction = None
        self._annotation.undo()
        return self.mask

    def cutout(
        self, *, grow: int = 0, invert: bool = False, feather: int = 0, crop: bool = False
    ) -> UInt8Array:
        """Return the image as (H, W, 4) uint8 RGBA, transparent outside the selection, with a soft edge.

        Args:
            grow: Distance in pixels by which the selection's edge moves outwards. Negative values shrink it.
            invert: Keep the pixels outside the selection instead.
            feather: Half-width in pixels of a gradual transition at the edge.
            crop: Remove the transparent margins, which makes the result smaller than the image.

        Raises:
            InputError: An option is out of range, or the options leave no pixel.
        """
        options = CutoutOptions(grow=grow, invert=invert, feather=feather, crop=crop)
        return create_cutout(self._image, self._annotation.selection, options).pixels

    def _apply_prompt(self, prompt: Prompt) -> Mask:
        request = SelectionRequest(prompt, self.mask, self._annotation.metadata.prompts)
        change = self._predictor.predict_change(request)
        self._annotation.apply_prompt(prompt, change)
        self._last_prediction = AppliedPrediction(request, change)
        return self.mask
