"""Execution of Python code in a new interpreter."""

import os
import subprocess
import sys


def run_python_code(working_directory, code, **environment):
    """Assert that code exits with status 0, and return its stripped standard output.

    Args:
        working_directory: The directory to run in, which is also on the import path.
        code: The Python source.
        **environment: Environment variables to add or override.
    """
    process = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=working_directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
