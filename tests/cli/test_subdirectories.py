"""Commands on a directory tree."""

import pytest

from main import main
from segmentation import read_labels
from tests.support.annotated_directories import create_image_file


def test_segment_mirrors_tree_and_skips_its_own_output(tmp_path, capsys):
    shapes = {"a": (16, 20), "train/a": (18, 20), "val/deep/a": (20, 20)}
    for name, shape in shapes.items():
        create_image_file((tmp_path / name).parent, "a.png", shape)
    (tmp_path / "val" / "b.czi").write_text("unsupported")
    for expected_text in "Wrote 3 label maps", "Wrote 0 label maps":
        with pytest.raises(SystemExit) as exit_info:
            main(["segment", str(tmp_path), "-o", str(tmp_path / "maps")])
        output = "".join(capsys.readouterr())
        assert exit_info.value.code == 0
        assert expected_text in output
        assert "val/b.czi" in output
    assert {name: read_labels(tmp_path / "maps" / f"{name}.png").shape for name in shapes} == shapes
