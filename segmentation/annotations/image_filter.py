"""Selection of images by name, status and class."""

import fnmatch
from collections import defaultdict
from dataclasses import dataclass

from segmentation.annotations.annotation_store import AnnotationStatus, AnnotationStore, compute_status
from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError


@dataclass(frozen=True)
class ImageFilter:
    """Conditions that an image must all meet. The default meets every image."""

    name: str = ""
    """Text that the relative path contains, in any letter case. `*` and `?` are wildcards."""
    status: AnnotationStatus | None = None
    """The status of any annotated page, or `UNTOUCHED` if no page is annotated."""
    class_id: int | None = None
    """The class of at least one object."""

    def find_indices(
        self, store: AnnotationStore, images: ImageCollection, monitor: Monitor = NULL_MONITOR
    ) -> list[int]:
        """Return the indices of the matching images. No image is decoded.

        They ascend, except that the status `PREDICTED` lists the least certain image first.

        Args:
            store: Provides the records. `attach_images` has been called.
            images: The images to filter.
            monitor: Receives progress, and can cancel.
        """
        pattern = f"*{self.name.casefold().replace('[', '[[]')}*"
        paths = images.relative_paths
        indices = [index for index, path in enumerate(paths) if fnmatch.fnmatchcase(path.casefold(), pattern)]
        if self.status is None and self.class_id is None:
            return indices
        record_names = defaultdict(list)
        for record_name in store.list_record_names():
            record_names[store.get_source_name(record_name)].append(record_name)
        certainties = {}
        for count, index in enumerate(indices):
            monitor.report_progress(count / len(indices))
            is_match, certainty = self._match_records(store, record_names[paths[index]])
            if is_match:
                certainties[index] = certainty if self.status is AnnotationStatus.PREDICTED else 0
        return sorted(certainties, key=certainties.__getitem__)

    def _match_records(self, store: AnnotationStore, record_names: list[str]) -> tuple[bool, float]:
        """Return whether the pages of one image match, and their lowest certainty, or 0 if none has one."""
        statuses = set()
        certainties = []
        class_ids: set[int] = set()
        for record_name in record_names:
            try:
                if record := store.read_record(record_name):
                    statuses.add(compute_status(record.metadata, record.selection.values))
                    class_ids.update(record.metadata.class_ids.values())
                    if record.metadata.certainty is not None:
                        certainties.append(record.metadata.certainty)
            except InputError:
                statuses.add(AnnotationStatus.UNREADABLE)
        statuses = statuses - {AnnotationStatus.UNTOUCHED} or {AnnotationStatus.UNTOUCHED}
        is_match = self.status in (None, *statuses) and self.class_id in (None, *class_ids)
        return is_match, min(certainties, default=0)
