"""Runs the CUDA tests, and then times every base. It needs no server, no network and no installed zslengine."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_SOURCES = [str(_ROOT / folder) for folder in ("", "protos", "server")]
_TEXT_MODELS = ("scipy", "sentence_transformers")
# Each test, with the packages that it needs beyond the engine's.
_TESTS = {
    "tests/engine/test_cuda.py": (),
    "tests/engine/test_critic.py::test_gradients_equal_autograds_on_cuda": ("hypothesis",),
    "tests/engine/test_tuning.py::test_it_helps_and_resumes_to_the_same_result[cuda]": _TEXT_MODELS,
    "tests/encoders/test_images.py::test_a_gpu_gives_like_vectors": (*_TEXT_MODELS, "PIL"),
}
# The project's own settings for pytest would need its plugins.
_PYTEST = ("pytest", "-v", "-rs", "--tb=short", "--noconftest", f"--config-file={os.devnull}", f"--rootdir={_ROOT}")
_MOST_TEST_SECONDS = 420


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("./run bench gpu", description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:0 by default; cpu only tries the command itself")
    parser.add_argument("--small", action="store_true", help="time tiny networks, which shows only that they run")
    options = parser.parse_args(arguments)
    sys.path.extend(_SOURCES)
    try:
        from benchmarks import training
        from zslengine import InvalidInputError
        from zslengine.methods.devices import check_device
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error.name} is missing; install torch, numpy, onnx, onnxruntime, pydantic and pytest")
    try:
        check_device(options.device)
    except InvalidInputError as error:
        sys.exit(f"Error: {error}")
    failure = _test(options.device)
    training.run(options.device, *((1, training.SMALL) if options.small else (9, training.PAPERS)))
    print(failure or "The tests that ran have passed.")
    return 1 if failure else 0


def _test(device: str) -> str:
    """Return what went wrong, if anything. The tests have a process of their own, since a fault in CUDA spoils one."""
    chosen = []
    for test, packages in _TESTS.items():
        if missing := [name for name in packages if find_spec(name) is None]:
            print(f"Left out, for want of {' and '.join(missing)}: {test}", flush=True)
        else:
            chosen.append(test)
    path = os.pathsep.join([*_SOURCES, *filter(None, [os.environ.get("PYTHONPATH")])])
    # The tests' networks are tiny, and more threads would only slow them down.
    environment = os.environ | {"PYTHONPATH": path, "ZSL_TEST_DEVICE": device, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", *_PYTEST, *chosen]
    try:
        status = subprocess.call(command, cwd=_ROOT, env=environment, timeout=_MOST_TEST_SECONDS)
    except subprocess.TimeoutExpired:
        return f"The tests were stopped after {_MOST_TEST_SECONDS} seconds."
    return "The tests failed; see above." if status else ""
