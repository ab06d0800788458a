"""Reading of project files of format version 1: one NPZ archive with whole arrays."""

import io

import numpy as np

from segmentation.storage.format_checks import check_condition
from tracking.project.boxes import compute_centers
from tracking.project.snapshot import MemoryReader, Snapshot, read_masks, read_metadata


def migrate_version_1(content: bytes) -> Snapshot:
    """Return the content in the terms of version 2. Positions are box centers, and no track has a class.

    Args:
        content: The whole file.
    """
    check_condition(content.startswith(b"PK"), "the file is not an NPZ archive")
    columns = {}
    with np.load(io.BytesIO(content)) as arrays:
        metadata = read_metadata(arrays)
        check_condition(metadata["version"] == 1, "the journal header is missing")
        for track_id in (fields["id"] for fields in metadata["tracks"]):
            for name in f"statuses_{track_id}", f"boxes_{track_id}", f"confidences_{track_id}":
                columns[name] = arrays[name]
            boxes = columns[f"boxes_{track_id}"]
            masks = np.full(len(boxes), None)
            mask_table = arrays[f"mask_places_{track_id}"]
            read_masks(
                masks, mask_table[:, 0], mask_table[:, 1:], MemoryReader(arrays[f"mask_bits_{track_id}"].data)
            )
            columns |= {f"centers_{track_id}": compute_centers(boxes), f"masks_{track_id}": masks}
    return Snapshot(metadata, columns)
