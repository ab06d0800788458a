"""The memory limit of the undo stack."""

import numpy as np

from segmentation.base.undo_stack import UndoStack


def test_undo_stack_evicts_oldest_steps_above_max_bytes():
    stack = UndoStack(max_bytes=100)
    for byte_count in 50, 41, 40, 19:
        stack.push_step(np.zeros(byte_count, np.uint8))
    assert stack.nbytes == 100
    assert [len(stack.undo()) for _ in range(3)] == [19, 40, 41]
    assert stack.undo() is None
