"""The features from which each region of a crop is classified as object or background."""

from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, Mask
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.logistic import Features, compute_logit
from segmentation.numerics.simd import LANE_COUNT, broadcast_scalar, load_vector, reduce_sum
from tracking.mask_tracker.optical_flow.crop import FrameCrop
from tracking.mask_tracker.optical_flow.flow import BackwardFlow
from tracking.mask_tracker.optical_flow.superpixels import CropSuperpixels

# Bandwidths of the kernel votes: in Lab units, in log texture energy, and in pixels of flow.
COLOR_BANDWIDTH = 5.0
TEXTURE_BANDWIDTH = 0.5
MOTION_BANDWIDTH = 0.7
# Spatial bandwidths of the kernel votes, as fractions of the square root of the object's area.
LOCAL_BANDWIDTH = 0.08
GLOBAL_BANDWIDTH = 0.5
DIFFUSION_STEP_COUNT = 12


@dataclass(frozen=True)
class ReferenceFrame:
    """The n labeled regions of a past frame, with which later frames are compared.

    Attributes:
        crop: The (h, w) crop of that frame.
        probabilities: (h, w) float32 foreground probability of each pixel.
        descriptors: (n, 6) float32 color and texture in bandwidths, then x, y relative to the object's
            centroid and size.
        areas: (n,) float32 pixel counts.
        region_probabilities: (n,) float32 mean foreground probability of each region.
    """

    crop: FrameCrop
    probabilities: FloatArray
    descriptors: FloatArray
    areas: FloatArray
    region_probabilities: FloatArray

    @classmethod
    def from_superpixels(cls, superpixels: CropSuperpixels, probabilities: FloatArray) -> "ReferenceFrame":
        """Label the regions of a crop.

        Args:
            superpixels: The regions of an (h, w) crop.
            probabilities: (h, w) float32 foreground probability of each pixel.
        """
        return cls(
            superpixels.crop,
            probabilities,
            _compute_descriptors(superpixels, probabilities),
            superpixels.areas,
            superpixels.compute_region_means(probabilities),
        )


@dataclass(frozen=True)
class SuperpixelFeatures:
    """The input of the graph cut over n regions and m boundaries.

    Attributes:
        region_features: (n,) float32 values by feature name.
        affinities: (m,) float32 length of each boundary times the color and motion similarity across it.
    """

    region_features: Features
    affinities: FloatArray


def compute_superpixel_features(
    superpixels: CropSuperpixels,
    flow: BackwardFlow,
    previous: ReferenceFrame,
    older: ReferenceFrame,
    first: ReferenceFrame,
) -> SuperpixelFeatures:
    """Compute the warped-mask, appearance, motion and connectivity features of a crop's regions.

    Args:
        superpixels: The regions of the current crop.
        flow: The flow from the current crop to that of `previous`.
        previous: The last frame in which the object was visible.
        older: A frame several frames before `previous`.
        first: The frame whose mask was given.
    """
    warped_mask = flow.warp_image(previous.probabilities, fill_value=0)
    warped_probabilities = superpixels.compute_region_means(warped_mask)
    warp_errors = np.abs(flow.warp_image(previous.crop.pixels) - superpixels.crop.pixels).sum(axis=2)
    flow_confidences = np.exp(-superpixels.compute_region_means(warp_errors) / 25)
    object_size = np.float32(np.sqrt(warped_mask.sum() + 1))
    signed_distances = (
        superpixels.compute_region_means(_compute_signed_distance(warped_mask > 0.5)) / object_size
    )
    features = {
        "warped_label": 2 * warped_probabilities - 1,
        "warped_label_times_flow_confidence": (2 * warped_probabilities - 1) * flow_confidences,
        "flow_confidence": flow_confidences,
        "signed_distance": np.tanh(signed_distances * 12),
        "outside_distance": np.minimum(signed_distances, 0),
    }

    descriptors = _compute_descriptors(superpixels, warped_mask)
    for name, reference, bandwidth in (
        ("previous", previous, LOCAL_BANDWIDTH),
        ("older", older, 2 * LOCAL_BANDWIDTH),
        ("first", first, GLOBAL_BANDWIDTH),
    ):
        scale = np.array([1, 1, 1, 1, 1 / bandwidth, 1 / bandwidth], np.float32)
        features[f"{name}_frame_vote"] = compute_vote_logits(
            descriptors * scale,
            reference.descriptors * scale,
            reference.areas,
            reference.region_probabilities,
        )

    motions = superpixels.compute_region_means(flow.subtract_affine_motion(1 - warped_mask))
    features |= _compute_motion_features(motions, descriptors[:, 4:], superpixels.areas, warped_probabilities)

    color_differences = superpixels.compute_boundary_differences(superpixels.colors)
    motion_differences = superpixels.compute_boundary_differences(motions)
    edge_costs = np.square(color_differences / 10) / (1 + color_differences / 10) + motion_differences
    features |= _compute_geodesic_features(superpixels, edge_costs, signed_distances)

    affinities = superpixels.boundary_lengths * np.exp(-color_differences / 8 - motion_differences / 1.5)
    features["diffused_appearance_vote"] = superpixels.diffuse_values(
        features["first_frame_vote"] + features["older_frame_vote"], affinities, DIFFUSION_STEP_COUNT
    )
    features["diffused_warped_label"] = superpixels.diffuse_values(
        features["warped_label"], affinities, DIFFUSION_STEP_COUNT
    )
    return SuperpixelFeatures(
        {name: values.astype(np.float32) for name, values in features.items()}, affinities.astype(np.float32)
    )


def compute_vote_logits(
    queries: FloatArray, references: FloatArray, areas: FloatArray, probabilities: FloatArray
) -> FloatArray:
    """Return the (q,) logit of the kernel-weighted mean probability of the reference regions.

    A reference at distance d from the query has the weight sqrt(area) / (1 + d²)³.

    Args:
        queries: (q, 6) descriptors, in bandwidths.
        references: (n, 6) descriptors, in bandwidths.
        areas: (n,) pixel count of each reference region.
        probabilities: (n,) foreground probability of each reference region.
    """
    weights = np.sqrt(areas)
    voters = np.column_stack([references, weights * probabilities, weights]).T.astype(np.float32)
    padded_voters = np.ascontiguousarray(np.pad(voters, ((0, 0), (0, -len(references) % LANE_COUNT))))
    return compute_logit(
        _compute_kernel_means(np.ascontiguousarray(queries, np.float32), padded_voters), 0.02
    )


def _compute_motion_features(
    motions: FloatArray, positions: FloatArray, areas: FloatArray, probabilities: FloatArray
) -> Features:
    """Compare each region's motion relative to the background with that of the warped mask."""
    descriptors = np.column_stack(
        [motions / MOTION_BANDWIDTH, positions / GLOBAL_BANDWIDTH, np.zeros_like(motions)]
    )
    log_speeds = np.log(0.3 + np.hypot(*motions.T))
    object_speed = np.average(log_speeds, weights=areas * probabilities + 1e-6)
    background_speed = np.average(log_speeds, weights=areas * (1 - probabilities) + 1e-6)
    threshold = np.mean([object_speed, background_speed])
    return {
        "motion_vote": compute_vote_logits(descriptors, descriptors, areas, probabilities),
        "speed_contrast": np.tanh(log_speeds - threshold) * np.tanh(object_speed - background_speed),
    }


def _compute_geodesic_features(
    superpixels: CropSuperpixels, edge_costs: FloatArray, signed_distances: FloatArray
) -> Features:
    """Measure the geodesic distance to the regions far outside, and far inside, the warped mask."""
    is_on_border = superpixels.border_pixel_counts > 0
    is_background = (is_on_border & (signed_distances < -0.05)) | (signed_distances < -0.3)
    is_object = signed_distances > 0.6 * signed_distances.max()
    edge_costs = (edge_costs + 1e-3).astype(np.float64)
    features: Features = {}
    for name, is_source in ("background", is_background), ("object", is_object):
        distances = superpixels.compute_geodesic_distances(np.flatnonzero(is_source), edge_costs)
        features[f"geodesic_to_{name}"] = np.log(0.2 + distances.astype(np.float32).clip(max=30))
    return features


def _compute_signed_distance(mask: Mask) -> FloatArray:
    """Return the distance in pixels to the contour of `mask`, positive inside."""
    inside_distances = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    outside_distances = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(np.clip(inside_distances - outside_distances, -max(mask.shape), max(mask.shape)))


def _compute_descriptors(superpixels: CropSuperpixels, probabilities: FloatArray) -> FloatArray:
    moments = cv2.moments(probabilities + np.float32(1e-6))
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    object_size = np.sqrt(moments["m00"] + 1)
    columns = (
        superpixels.colors / COLOR_BANDWIDTH,
        superpixels.texture_energies / TEXTURE_BANDWIDTH,
        (superpixels.centers - centroid) / object_size,
    )
    return np.column_stack(columns).astype(np.float32)


@compile_kernel
def _compute_kernel_means(queries: FloatArray, voters: FloatArray) -> FloatArray:
    """Rows 0 to 5 of `voters` are descriptors, row 6 is weight times probability, and row 7 is weight."""
    means = np.empty(len(queries), np.float32)
    for query in range(len(queries)):
        vote_sums = broadcast_scalar(0)
        weight_sums = broadcast_scalar(1e-20)
        for start in range(0, voters.shape[1], LANE_COUNT):
            squared_distances = broadcast_scalar(1)
            for channel in range(6):
                differences = load_vector(voters, (channel, start)) - queries[query, channel]
                squared_distances += differences * differences
            similarities = broadcast_scalar(1) / (squared_distances * squared_distances * squared_distances)
            vote_sums += similarities * load_vector(voters, (6, start))
            weight_sums += similarities * load_vector(voters, (7, start))
        means[query] = reduce_sum(vote_sums) / reduce_sum(weight_sums)
    return means
