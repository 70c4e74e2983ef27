"""Whether a worker's device works. A separate program tries it, so that the worker never loads torch."""

import subprocess
import sys

from zslengine.errors import InvalidInputError

_MOST_SECONDS = 300


def device_problem(device: str) -> str:
    """Why it cannot be used, or nothing."""
    if device == "cpu":
        return ""
    command = [sys.executable, "-P", "-m", "zslserver.jobs.device_check", device]
    try:
        checked = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return f"{device} did not answer in {_MOST_SECONDS} s; check the card with nvidia-smi"
    crash = f"torch crashed as it tried {device} (status {checked.returncode}); reinstall it, or the driver"
    return (checked.stdout.strip() or crash) if checked.returncode else ""


if __name__ == "__main__":
    from zslengine.methods.devices import check_device

    try:
        check_device(sys.argv[1])
    except InvalidInputError as error:
        print(error)
        sys.exit(1)
