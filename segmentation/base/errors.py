"""The exceptions that callers are expected to handle."""


class InputError(ValueError):
    """An invalid file or option. The message names it and gives the cause."""


class CancelledError(Exception):
    """The caller set the `cancel` event before the work was finished."""
