"""The modules that the entry point imports."""

from tests.support.subprocesses import run_python_code


def test_main_does_not_import_slow_packages(tmp_path):
    packages = {"PySide6", "sklearn", "scipy.sparse", "onnxruntime", "onnx", "huggingface_hub"}
    code = f"import main, sys; print({packages} & set(sys.modules))"
    assert run_python_code(tmp_path, code) == "set()"
