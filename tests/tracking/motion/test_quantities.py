"""Planes, axes, origins, angles, distances and fits."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.support.synthetic_tracks import create_project_from_tracks, create_track_from_centers
from tracking.motion.fitting import describe_fit, fit_quantity
from tracking.motion.kinematics import TrackMotion
from tracking.motion.quantities import list_quantities
from tracking.motion.scene import SceneCoordinates
from tracking.project.analysis import Analysis, FitModel, FitSettings
from tracking.project.calibration import Calibration
from tracking.project.project import Project

TIMES = np.arange(40) / 30
CORNERS = ((60, 430), (590, 400), (420, 100), (210, 130))
PLANE = Calibration(plane=CORNERS, plane_size=(3, 5))


def project_onto_plane(points):
    matrix = cv2.getPerspectiveTransform(np.float32([(0, 0), (3, 0), (3, 5), (0, 5)]), np.float32(CORNERS))
    return cv2.perspectiveTransform(np.broadcast_to(points, (1, len(TIMES), 2)).astype(float), matrix)[0]


def create_project(*trajectories, calibration=None):
    tracks = [create_track_from_centers(centers, index + 1) for index, centers in enumerate(trajectories)]
    return create_project_from_tracks(*tracks, calibration=calibration)


def measure_quantities(project):
    scene = SceneCoordinates(project)
    return list_quantities(TrackMotion.from_track(project.tracks[0], TIMES, scene), scene)


def fit_heights(heights, model=FitModel.PARABOLA, frame_range=range(40)):
    quantity = measure_quantities(create_project(np.column_stack([TIMES, heights])))["y"]
    fit = fit_quantity(quantity, TIMES, frame_range, model)
    return fit, "\n".join(describe_fit(fit, "y", quantity, "s"))


def test_plane_removes_perspective_and_axes_rotate_within_it():
    centers = project_onto_plane(np.outer(TIMES, (1.5, 2)))
    quantities = measure_quantities(create_project(centers, calibration=PLANE))
    assert quantities["y"].raw == pytest.approx(2 * TIMES, abs=1e-5)
    rotated = replace(PLANE, axis_angle=np.degrees(np.arctan2(2, 1.5)))
    quantities = measure_quantities(create_project(centers, calibration=rotated))
    assert quantities["vx"].raw == pytest.approx(2.5, abs=1e-4)
    assert quantities["y"].raw == pytest.approx(0, abs=1e-5)


def test_positions_beyond_the_horizon_are_unknown():
    assert np.isnan(PLANE.convert_positions(np.array([(320.0, -400.0)]), 480)).all()


def test_track_as_origin_gives_relative_motion():
    cart = np.outer(TIMES**2, (50, 20))
    project = create_project(
        cart + np.outer(TIMES, (0, -7)), cart, calibration=Calibration(origin_track_id=2)
    )
    quantities = measure_quantities(project)
    assert quantities["x"].raw == pytest.approx(0, abs=1e-9)
    assert quantities["vy"].raw == pytest.approx(7)


def test_relations_are_measured_in_the_plane_saved_and_removed_with_their_target():
    angles = np.linspace(10, 170, len(TIMES))
    hand = np.column_stack([1.5 + np.cos(np.radians(angles)), 2 + np.sin(np.radians(angles))])
    project = create_project(*map(project_onto_plane, [(2.5, 2), (1.5, 2), hand]), calibration=PLANE)
    analysis = Analysis(fit=FitSettings("angle_1_2_3", FitModel.LINE, 2, 9))
    project = replace(
        project,
        analysis=analysis.with_relation((1, 2, 3)).with_relation((2, 3)),
        calibration=replace(PLANE, origin_track_id=1),
    )
    saved = Project.decode(project.encode())
    assert (saved.analysis, saved.calibration) == (project.analysis, project.calibration)
    quantities = measure_quantities(saved)
    assert quantities["angle_1_2_3"].raw == pytest.approx(angles, abs=1e-3)
    assert quantities["distance_2_3"].raw == pytest.approx(1, abs=1e-5)
    remaining = project.without_track(1)
    assert (remaining.analysis, remaining.calibration) == (Analysis().with_relation((2, 3)), PLANE)


def test_fit_agrees_with_numpy():
    heights = 490 * TIMES**2 + np.random.default_rng(0).normal(0, 2, len(TIMES))
    fit, text = fit_heights(heights, frame_range=range(5, 35))
    coefficients, covariance = np.polyfit(TIMES[:30], heights[5:35], 2, cov=True)
    assert fit.derivatives == pytest.approx(coefficients[::-1] * (1, 1, 2))
    assert fit.standard_errors == pytest.approx(np.sqrt(covariance.diagonal())[::-1] * (1, 1, 2))
    assert text.startswith(f"Acceleration {2 * coefficients[0]:.1f} ± ")


@pytest.mark.parametrize(
    ("heights", "expected_cause"),
    [(100 * np.sin(6 * TIMES), "do not follow a parabola"), (300 * abs(TIMES - 0.65), "before frame 20")],
)
def test_poor_fit_states_no_acceleration(heights, expected_cause):
    _, text = fit_heights(heights)
    assert expected_cause in text
    assert "Acceleration" not in text


def test_fit_needs_a_degree_of_freedom():
    assert fit_heights(TIMES, frame_range=range(3))[0] is None
    assert fit_heights(TIMES, FitModel.LINE, range(3))[0].derivatives == pytest.approx((0, 1), abs=1e-9)
