"""The default choice of feature and ground-truth columns."""

import pytest

from tests.support.point_tables import format_csv, load_dataset


@pytest.mark.parametrize("name", ["amount paid", "Lipid", "Sales target", "number of species"])
def test_suggest_roles_keeps_measurement_with_misleading_name(tmp_path, name):
    content = format_csv(header=(name, "x", "y"), edit_row=lambda index, cells: [str(index * index), *cells])
    assert load_dataset(tmp_path, content).feature_names[0] == name


@pytest.mark.parametrize(
    ("name", "classes"), [("Class", "01"), ("true_label", "ab"), ("colour", ["Red", " blue"])]
)
def test_suggest_roles_separates_true_labels_from_features(tmp_path, name, classes):
    dataset = load_dataset(
        tmp_path,
        format_csv(header=("x", "y", name), edit_row=lambda index, cells: [*cells, classes[index % 2]]),
    )
    assert dataset.feature_names == ["x", "y"]
    assert (dataset.truth == dataset.truth[0]).tolist() == [True, False] * 6
