"""Prints the chosen tables from one server."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.guards import holding_back, retiring, routing
from benchmarks.guards.bank import Bank
from zslclient import Client
from zslclient.demo.local_server import local_server

_TABLES = {"worse": holding_back.run, "routing": routing.run, "retiring": retiring.run}


def run(data: Path, tables: Sequence[str], seeds: int, budget: float) -> None:
    bank = Bank.read(data, budget)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        for table in tables:
            _TABLES[table](client, bank, seeds)
