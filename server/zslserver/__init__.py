"""The server and its workers. Nothing here is public but the `zsl-server` command."""

import os
import sqlite3
import sys
from contextlib import suppress
from importlib import import_module

# Each library reads its variable once, as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # children are only ever spawned
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # on shared cores, spinning threads slow training fourfold

OLDEST_SQLITE = (3, 35)  # the first with RETURNING, without which DBOS cannot take a job from its queue
if sqlite3.sqlite_version_info < OLDEST_SQLITE:
    with suppress(ImportError):  # it has to take the standard module's name, which SQLAlchemy and DBOS import
        sys.modules.update({name: import_module(f"py{name}") for name in ("sqlite3", "sqlite3.dbapi2")})
