"""`Calibration`: conversion of timestamps."""

import numpy as np
import pytest

from tracking.project.calibration import Calibration


def test_convert_times_tolerates_timestamps_rounded_to_milliseconds():
    times = np.round(np.arange(300) / 30, 3)
    assert Calibration(capture_rate=240).convert_times(times)[-1] == pytest.approx(299 / 240, rel=1e-4)
