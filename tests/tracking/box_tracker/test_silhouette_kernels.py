"""The silhouette kernels against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from tracking.box_tracker.silhouette.foreground import ColorContrast, Components, ForegroundModel
from tracking.box_tracker.silhouette.template import (
    FIT_WEIGHT,
    SilhouetteTemplate,
    compute_fit_energy,
    multiply_transmission,
    refine_pose,
    search_poses,
)

CONTRAST = ColorContrast(np.array([40.0, 60, 90]), np.array([200.0, 180, 170]))


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_color_scores_match_brute_force(stride):
    frame = np.random.default_rng(0).integers(0, 256, (19, 25, 3), np.uint8)
    height, width = 19 // stride, 25 // stride
    blocks = frame[: height * stride, : width * stride].reshape(height, stride, width, stride, 3)
    colors = (blocks.mean(axis=(1, 3)) - CONTRAST.target) / CONTRAST.distance
    axis = (CONTRAST.background - CONTRAST.target) / CONTRAST.distance
    distances = np.linalg.norm(colors - np.minimum(colors @ axis, 0)[..., None] * axis, axis=2)
    np.testing.assert_allclose(
        CONTRAST.compute_scores(frame, stride), np.maximum(1 - distances, 0), atol=1e-4
    )


def test_components_match_scipy():
    opacity = np.random.default_rng(0).random((50, 70), np.float32)
    components, labels = Components.from_opacity(opacity, 0.8)
    expected_labels, count = ndimage.label(opacity >= 0.8, np.ones((3, 3)))
    indices = np.arange(1, count + 1)
    np.testing.assert_array_equal(labels, expected_labels)
    np.testing.assert_allclose(components.masses[1:], ndimage.sum(opacity, labels, indices))
    np.testing.assert_allclose(components.centers[1:, ::-1], ndimage.center_of_mass(opacity, labels, indices))


def test_foreground_is_computed_only_near_the_latest_regions():
    frame = np.full((100, 150, 3), CONTRAST.target, np.uint8)
    foreground = ForegroundModel(CONTRAST, 1, np.zeros((100, 150), np.float32))
    foreground.segment_frame(frame, np.array([[20.0, 20, 10]]))
    foreground.segment_frame(frame, np.array([[140.0, 90, 10], [-90, 50, 10]]))
    expected = np.zeros((100, 150))
    expected[80:, 128:] = 1
    np.testing.assert_array_equal(foreground.opacity, expected)
    np.testing.assert_array_equal(foreground.labels, expected)


def test_search_and_refinement_recover_the_pose_of_a_tapered_body():
    y, x = np.mgrid[-20:21, -20:21]
    shape = ndimage.gaussian_filter(np.float32((np.abs(x) < 14) & (np.abs(y) < 3.5 + x / 5)), 0.7)
    template = SilhouetteTemplate(shape, 28.0, 7.0)
    expected_pose = np.array([41.3, 33.6, 2.5])
    transmission = np.ones((70, 80), np.float32)
    multiply_transmission(transmission, shape, expected_pose)
    terms = np.ones_like(transmission), 1 - transmission
    prior = np.array([30.0, 40, 0, 50, 50, 50])
    labels, bounds = np.zeros((70, 80), np.int32), np.array([np.inf])
    pose = search_poses(*terms, terms[1], labels, bounds, template.points, prior, 30.0, False)[0, :3].copy()
    refine_pose(*terms, template.points, prior, pose, 0.1)
    assert pose[:2] == pytest.approx(expected_pose[:2], abs=0.5)
    assert pose[2] % (2 * np.pi) == pytest.approx(expected_pose[2], abs=0.05)
    assert compute_fit_energy(*terms, template.points, pose) == pytest.approx(-FIT_WEIGHT, rel=0.1)
