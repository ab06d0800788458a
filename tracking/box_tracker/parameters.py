"""Parameters of the box tracker."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class TrackerParameters:
    """Lengths are in multiples of `Pose.size` unless another unit is given."""

    window_side: int = 128
    """Side of the search window, in window pixels. A larger value is more precise and slower."""
    window_span: float = 4.4
    """Extent of the search window. A larger value covers faster motion at a lower resolution."""
    momentum: float = 0.8
    """Fraction of the smoothed velocity used for prediction. A larger value overshoots at a bounce."""
    position_prior_sigma: float = 2.0
    """Sigma of the Gaussian prior around the predicted position. A smaller value rejects distractors."""
    mean_shift_radius: float = 3.0
    """Mean Shift bandwidth, in pixels of the weight image."""

    target_color_rate: float = 0.03
    """Learning rate of the target histogram. Higher rates adapt faster, and also learn occluders."""
    background_color_rate: float = 0.05
    """Learning rate of the background histogram."""
    correlation_filter_rate: float = 0.02
    """Learning rate of the correlation filter."""
    shape_filter_rate: float = 0.02
    """Learning rate of the scale, aspect and angle filters."""
    background_mass: float = 7.0
    """Background histogram mass, for a target mass of 1. A larger value keeps only discriminative colors."""
    ring_penalty: float = 0.4
    """Weight of the surrounding back-projection that is subtracted from a position's color score."""
    color_weight_range: tuple[float, float] = (0.3, 0.65)
    """Weight of the color score in the weight image, at the lowest and the highest color separation."""

    shape_gains: tuple[float, float, float] = (1.15, 0.5, 0.8)
    """Gains of the scale, aspect and angle filters."""
    blob_gain: float = 0.2
    """Gain of the shape change that is estimated from the moments of the back-projection."""
    max_ring_ratio: float = 0.16
    """The moments are used only while the ring's mean back-projection over the target's is below this."""
    aspect_decay: float = 0.015
    """Per-frame decay toward the initial aspect ratio. A larger value limits drift, but adds lag."""
    angle_decay: float = 0.01
    """Per-frame decay toward the initial angle, with the same trade-off as `aspect_decay`."""

    logit_weights: tuple[float, float, float, float] = (4.7, 6.4, 6.2, -10.6)
    """Weights of the relative peak response, the peak sharpness and the core back-projection, and a bias.

    They give the match logit. They are hand-set, and only control the tracker: the reported confidence
    comes from a fitted model.
    """
    reference_logit: float = 2.5
    """Logits of a target whose running mean is below this value are raised by the difference."""
    redetection_logit: float = 0.0
    """Below this logit, the whole frame is searched."""
    lost_logit: float = -1.0
    """Below this logit, the target is reported as lost."""
    local_recovery_logit: float = 0.0
    """Minimum logit at which a lost target is reported again."""
    global_recovery_logit: float = -0.8
    """Logit that a re-detection elsewhere in the frame must exceed."""
    redetection_margin: float = 1.5
    """Logit margin of a re-detection over the local result. Less recovers sooner but accepts distractors."""
    min_update_logit: float = -1.5
    """From this logit up, the pose and models of a lost target are still updated: it may only be rotating."""


DEFAULT_PARAMETERS = TrackerParameters()
COLOR_ONLY_PARAMETERS = replace(
    DEFAULT_PARAMETERS,
    window_side=64,
    window_span=3.6,
    position_prior_sigma=0.8,
    mean_shift_radius=4.0,
    target_color_rate=0.015,
    background_mass=20.0,
    blob_gain=0.1,
    aspect_decay=0.005,
    angle_decay=0.02,
    logit_weights=(8.0, 0.0, 0.0, -3.7),
    redetection_logit=-1.0,
    local_recovery_logit=0.3,
    global_recovery_logit=1.2,
    redetection_margin=6.0,
)
