"""The measurements behind docs/benchmarks.md. Run them with `./run bench`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads
