"""Import of label maps and masks, as other programs and image editors save them."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from segmentation import InputError, read_labels, write_labels
from segmentation.annotations.image_collection import ImageCollection
from segmentation.datasets.catalog import WhiteMeaning
from segmentation.datasets.importing import import_labels
from segmentation.io.label_maps import create_voc_palette
from tests.support.annotated_directories import create_image_file, open_store
from tests.support.datasets import import_directory, read_saved_areas, read_saved_objects
from tests.support.synthetic_images import create_disc_mask, create_random_image

SHAPE = 72, 100
DISCS = 1 * create_disc_mask(SHAPE, 24, 30, 14) + 2 * create_disc_mask(SHAPE, 70, 40, 14)
AREA = int((DISCS == 1).sum())


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "maps").mkdir()
    return create_image_file(tmp_path / "photos", "a.png", SHAPE).parent


@pytest.fixture
def maps(tmp_path):
    return tmp_path / "maps"


def save_discs(path, values):
    Image.fromarray(np.array(values, np.uint8)[DISCS]).save(path)


@pytest.mark.parametrize(
    ("values", "white", "expected_names", "expected_note"),
    [
        ([0, 7, 255], "auto", ["class 7", "ignore"], "255 is ignore"),
        ([0, 127, 255], "auto", ["class 127", "class 255"], "255 is a label"),
        ([0, 254, 255], "auto", ["class 254", "class 255"], "sequence"),
        ([0, 7, 255], "label", ["class 7", "class 255"], "as requested"),
        ([0, 127, 255], "ignore", ["class 127", "ignore"], "as requested"),
    ],
)
def test_meaning_of_255_is_decided_and_reported(photos, maps, values, white, expected_names, expected_note):
    save_discs(maps / "a.png", values)
    report = import_directory(photos, maps, white=WhiteMeaning(white))
    assert read_saved_areas(photos)["a.png"] == [(name, AREA) for name in expected_names]
    assert expected_note in report.notes[0]


@pytest.mark.parametrize("source_name", ["", "a.png"])
def test_meaning_of_255_depends_on_the_other_maps(photos, maps, source_name):
    create_image_file(photos, "b.png", SHAPE)
    save_discs(maps / "a.png", [0, 0, 255])
    save_discs(maps / "b.png", [0, 4, 0])
    with open_store(photos) as store:
        import_labels(store, ImageCollection.from_file(photos / "a.png"), maps / source_name)
    assert read_saved_areas(photos) == {"a.png": [("ignore", AREA)]}


@pytest.mark.parametrize("value", [1, 255])
def test_binary_mask_as_objects_gives_its_components(photos, maps, value):
    save_discs(maps / "a.png", [0, value, value])
    import_directory(photos, maps, as_objects=True)
    assert read_saved_areas(photos)["a.png"] == [("object", AREA)] * 2


@pytest.mark.parametrize(
    ("colors", "class_list", "expected_names"),
    [
        ([(0, 0, 0), (10, 200, 30), (250, 0, 99)], "", ["#0ac81e", "#fa0063"]),
        ([(255, 255, 255), (10, 200, 30), (250, 0, 99)], "", ["#0ac81e", "#fa0063"]),
        ([(0, 0, 0, 0), (10, 200, 30, 255), (250, 0, 99, 255)], "", ["#0ac81e", "#fa0063"]),
        (create_voc_palette()[[0, 15, 255]], "", ["class 15", "ignore"]),
        (
            [(0, 0, 0), (10, 200, 30), (250, 0, 99)],
            "# label:color_rgb:parts:actions\nbackground:0,0,0::\nleaf:10,200,30::\nbud:250,0,99::",
            ["leaf", "bud"],
        ),
    ],
)
def test_color_mask_gives_a_class_per_color(photos, maps, colors, class_list, expected_names):
    save_discs(maps / "a.png", colors)
    (maps / "labelmap.txt").write_text(class_list)
    import_directory(photos, maps)
    assert read_saved_areas(photos)["a.png"] == [(name, AREA) for name in expected_names]


@pytest.mark.parametrize("values", [[0, 255, 255], [0, 128, 255], [(0, 0, 0), (230, 40, 40), (30, 90, 240)]])
@pytest.mark.parametrize("degradation", ["blurred", "jpeg", "jpeg-as-png"])
def test_soft_mask_gives_the_objects_of_the_clean_mask(photos, maps, values, degradation):
    pixels = np.array(values, np.uint8)[DISCS]
    if degradation == "blurred":
        Image.fromarray(ndimage.gaussian_filter(pixels, 1, axes=(0, 1))).save(maps / "a.png")
    else:
        Image.fromarray(pixels).save(maps / "a.jpg", quality=70)
    if degradation == "jpeg-as-png":
        with Image.open(maps / "a.jpg") as image:
            image.save(maps / "a.png")
        (maps / "a.jpg").unlink()
    report = import_directory(photos, maps)
    masks = sorted((mask for _, mask, _ in read_saved_objects(photos)[1]["a.png"]), key=np.argmax)
    expected_masks = [DISCS > 0] if values[1] == values[2] else [DISCS == 1, DISCS == 2]
    for mask, expected in zip(masks, expected_masks, strict=True):
        assert (mask != expected).sum() < 0.03 * expected.sum()
    assert "sharpened: 1" in report.notes[0]


@pytest.mark.parametrize("cell_size", [1, 2, 5])
def test_dense_ids_are_not_taken_for_soft_edges(photos, maps, cell_size):
    labels = np.zeros(SHAPE, np.uint8)
    ids = np.random.default_rng(0).permutation(np.arange(1, 197)).reshape(14, 14)
    labels[: 14 * cell_size, : 14 * cell_size] = np.kron(ids, np.ones((cell_size, cell_size)))
    labels[-9:, -9:] = 197
    write_labels(maps / "a.png", labels)
    import_directory(photos, maps, as_objects=True)
    assert len(read_saved_areas(photos)["a.png"]) == 197


def test_array_with_channel_axis_and_negative_ignore_value(photos, maps):
    np.save(maps / "a.npy", np.array([0, 2, -1])[DISCS][..., np.newaxis])
    import_directory(photos, maps)
    assert read_saved_areas(photos)["a.png"] == [("class 2", AREA), ("ignore", AREA)]
    np.save(maps / "b.npy", DISCS[..., np.newaxis])
    np.testing.assert_array_equal(read_labels(maps / "b.npy"), DISCS)


def test_optimized_palette_png_is_read_by_its_colors(photos, maps):
    image = Image.fromarray((DISCS != 1).astype(np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(maps / "a.png")
    import_directory(photos, maps)
    assert read_saved_areas(photos)["a.png"] == [("object", AREA)]


@pytest.mark.parametrize(
    ("name", "write_file", "expected_message"),
    [
        ("a_seg.npy", lambda path: np.save(path, {"masks": DISCS}), "pickled Python objects"),
        ("a.jpg", lambda path: save_discs(path, [0, 1, 2]), "save it as PNG"),
        ("a.png", lambda path: Image.fromarray(create_random_image(*SHAPE)).save(path), "like a photo"),
        ("a.png", lambda path: path.write_bytes(create_truncated_png(path)), "900 x 800 pixels, but a.png"),
    ],
)
def test_unusable_map_is_reported_with_its_cause(photos, maps, name, write_file, expected_message):
    write_file(maps / name)
    assert expected_message in import_directory(photos, maps).failures[0]
    assert read_saved_areas(photos) == {}


def create_truncated_png(path):
    """Return a file of which only the header can be read."""
    Image.new("L", (900, 800)).save(path)
    return path.read_bytes()[:60]


@pytest.mark.parametrize("name", ["a.roi", "a.json"])
def test_unsupported_file_is_named_as_such(photos, maps, name):
    (maps / name).write_text("[1]")
    with pytest.raises(InputError, match=f"{name}: this .* is not supported"):
        import_directory(photos, maps / name)


@pytest.mark.parametrize(("root_name", "expected_name"), [("VOC2012", "person"), ("mine", "class 15")])
def test_voc_combines_both_maps_and_has_standard_names_only_in_the_challenge(
    photos, root_name, expected_name
):
    root = photos.parent / root_name
    for directory, values in ("SegmentationClass", [0, 15, 15]), ("SegmentationObject", [0, 1, 2]):
        (root / directory).mkdir(parents=True)
        write_labels(root / directory / "a.png", np.array(values)[DISCS], palette=True)
    import_directory(photos, root)
    assert read_saved_areas(photos)["a.png"] == [(expected_name, AREA)] * 2


@pytest.mark.parametrize(
    ("lines", "expected_notes"),
    [
        ("BG road unlabeled car", []),
        ("void road sky car", []),
        (
            "road sky car",
            ["classes.txt does not start with the background, so road is the value 1, and 0 is unlabelled"],
        ),
    ],
)
def test_name_list_is_numbered_by_line(photos, maps, lines, expected_notes):
    save_discs(maps / "a.png", [0, 1, 3])
    (maps / "classes.txt").write_text(lines.replace(" ", "\n"))
    assert import_directory(photos, maps).notes == expected_notes
    assert read_saved_areas(photos)["a.png"] == [("road", AREA), ("car", AREA)]
