"""The on-disk cache of compiled kernels."""

import pytest

from tests.support.subprocesses import run_python_code


@pytest.fixture
def kernel_directory(tmp_path):
    header = "from segmentation.numerics.jit import compile_inline, compile_kernel\n"
    (tmp_path / "callee.py").write_text(header + "@compile_inline\ndef get_value():\n    return 1\n")
    (tmp_path / "caller.py").write_text(
        header + "from callee import get_value\n@compile_kernel\ndef run_kernel():\n    return get_value()\n"
    )
    return tmp_path


def test_compile_kernel_invalidates_cache_when_callee_file_changes(kernel_directory):
    code = "from caller import run_kernel; print(run_kernel(), sum(run_kernel.stats.cache_hits.values()))"
    assert [run_python_code(kernel_directory, code) for _ in range(2)] == ["1 0", "1 1"]
    callee_path = kernel_directory / "callee.py"
    callee_path.write_text(callee_path.read_text().replace("1", "2"))
    assert run_python_code(kernel_directory, code) == "2 0"


def test_compile_kernel_runs_without_writable_cache_directory(kernel_directory):
    regular_file = kernel_directory / "__pycache__"
    regular_file.touch()
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(regular_file / "cache"))
    code = "from caller import run_kernel; print(run_kernel(), run_kernel.stats.cache_path)"
    assert run_python_code(kernel_directory, code, **environment) == "1 None"
