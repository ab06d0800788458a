"""Formatting of command lines that the user can paste into a shell."""

import os
import shlex
import subprocess
from collections.abc import Sequence


def quote_command(arguments: Sequence[str]) -> str:
    """Return a command line quoted for this platform's shell.

    Args:
        arguments: The program name followed by its unquoted arguments.
    """
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
