"""The neural backend's entry point. It can be imported where ONNX Runtime is not installed."""

from collections.abc import Sequence

from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.network.model_file import check_runtime_installed
from segmentation.selection.backend import MaskPredictor


class NeuralSelectionBackend:
    """The `SelectionBackend` named "neural"."""

    def prepare_image(self, pyramid: Sequence[UInt8Array], monitor: Monitor) -> MaskPredictor:
        """Encode the whole image, and build its superpixel graph.

        Args:
            pyramid: (h, w, 3) uint8 RGB levels from `build_pyramid`.
            monitor: Can cancel the encoding.

        Raises:
            ModelUnavailableError: The model is not installed or is damaged.
        """
        check_runtime_installed()
        from segmentation.selection.neural.predictor import NeuralPredictor

        return NeuralPredictor(pyramid, monitor)
