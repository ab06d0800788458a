"""Detection of bounces and other impacts: changes of velocity within about one frame interval."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from segmentation.base.arrays import Float64Array, Mask

# The accelerations of this many frames on either side give the baseline and its spread.
BASELINE_RADIUS = 6
# An impulse must exceed the spread by this factor. A sinusoid of any period reaches about 3.
MIN_SPREAD_RATIO = 5.0
# In pixels per frame. Positions that are rounded to whole pixels produce up to 1.
MIN_VELOCITY_CHANGE = 1.5
# This fraction of the change must persist a frame later. That of one misplaced position does not.
MIN_PERSISTENCE = 0.6
# The frames before and after may each add this fraction. More is a smooth force, which a parabola follows.
MAX_SHOULDER_FRACTION = 0.3


def detect_impacts(seconds: Float64Array, positions: Float64Array, pixel_length: float) -> Mask:
    """Return (N,) whether an impact lies between each frame and the one before.

    An impact between two frames adds an impulse to the second differences at both. Their sum is compared
    with the median and the spread of the second differences around them.

    Args:
        seconds: (N,) increasing times.
        positions: (N, 2) x and y in any unit, or NaN.
        pixel_length: The length of a pixel in that unit.
    """
    is_impact = np.zeros(len(seconds), bool)
    if len(seconds) < 4:
        return is_impact
    intervals = np.diff(seconds)[:, np.newaxis] / np.median(np.diff(seconds))
    velocities = np.diff(positions, axis=0) / (intervals * pixel_length)
    durations = (intervals[1:] + intervals[:-1]) / 2
    # Row i is the acceleration at frame i + 1, in pixels per frame squared.
    accelerations = np.diff(velocities, axis=0) / durations
    pair_norms = np.hypot(*(accelerations[1:] + accelerations[:-1]).T)
    indices = np.flatnonzero(pair_norms > MIN_VELOCITY_CHANGE / 2)
    if not len(indices):
        return is_impact
    padded = np.pad(accelerations, [(BASELINE_RADIUS,) * 2, (0, 0)], constant_values=np.nan)
    windows = padded[indices[:, np.newaxis] + np.arange(2 * BASELINE_RADIUS + 2)]
    excesses = windows - np.nanmedian(windows, axis=1, keepdims=True)
    spreads = np.nanmedian(np.linalg.norm(excesses, axis=2), axis=1)
    impulses = excesses[:, BASELINE_RADIUS : BASELINE_RADIUS + 2].sum(axis=1)
    lasting_impulses = np.nansum(excesses[:, BASELINE_RADIUS - 1 : BASELINE_RADIUS + 3], axis=1)
    sizes = np.hypot(*impulses.T)
    shoulders = np.einsum("ijk,ik->ij", excesses[:, [BASELINE_RADIUS - 1, BASELINE_RADIUS + 2]], impulses)
    # At the end of a run a peak cannot be told from a steep slope, so it must be much higher.
    ratios = np.where(np.isnan(shoulders).any(axis=1), MIN_SPREAD_RATIO**2, MIN_SPREAD_RATIO)
    is_significant = sizes > np.maximum(ratios * spreads, MIN_VELOCITY_CHANGE)
    is_significant &= ~(MAX_SHOULDER_FRACTION * sizes**2 < shoulders.T).any(axis=0)
    is_significant &= (impulses * lasting_impulses).sum(axis=1) > MIN_PERSISTENCE * sizes**2
    scores = np.zeros(len(seconds))
    scores[indices + 2] = sizes * is_significant
    is_impact = (scores > 0) & (scores == maximum_filter1d(scores, 5))
    # An impact exactly at a frame scores equally on both sides of it.
    return np.asarray(is_impact & ~np.roll(is_impact, 1))
