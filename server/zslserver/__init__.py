"""The server and its workers. Nothing here is public but the `zsl-server` command."""

import os

# Each library reads its variable once, as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # children are only ever spawned
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # on shared cores, spinning threads slow training fourfold
