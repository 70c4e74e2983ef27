import subprocess
import sys


def packages_loaded_by(code):
    program = f"{code}\nimport sys; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    return {module.split(".")[0] for module in modules}


def test_the_client_needs_none_of_the_extras():
    loaded = packages_loaded_by("from zslclient import *; import zslclient.cli.main, zslclient.terminal.progress")
    assert "grpc" in loaded
    assert not loaded & {"torch", "zslengine", "zslserver", "sqlalchemy", "onnxruntime", "matplotlib", "PIL"}


def test_the_help_loads_nothing_heavy():
    assert not packages_loaded_by("import zslclient.cli.main") & {"grpc", "numpy", "scipy", "rich", "jinja2"}
