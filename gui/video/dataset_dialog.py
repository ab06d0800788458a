"""The dialog for the options of a dataset of video frames."""

from PySide6.QtWidgets import QWidget

from gui.widgets.controls import ParameterControl
from gui.workspace.export_dialog import DatasetExportDialog
from segmentation.base.parameters import FRAME_STEP
from segmentation.datasets.catalog import DatasetFormat


class VideoDatasetDialog(DatasetExportDialog):
    """Asks for the videos, the format, the frame step and the output directory.

    Args:
        parent: Qt parent.
    """

    def __init__(self, parent: QWidget) -> None:
        self.frame_step_control = ParameterControl(FRAME_STEP, 1)
        super().__init__(parent, "video", "tracked", [self.frame_step_control])
        self.setWindowTitle("Export a data set")
        self.format_combo.setCurrentText(DatasetFormat.COCO.label)

    @property
    def frame_step(self) -> int:
        """Every Nth frame is exported."""
        return round(self.frame_step_control.get_displayed_value())
