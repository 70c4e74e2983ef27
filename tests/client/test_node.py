import json
import subprocess
from pathlib import Path

import pytest

from tests.programs import needs, program_path

EXAMPLE = Path(__file__).parents[2] / "clients" / "node"


def test_the_node_example(zsl, client, trained, world):
    def run(rows):
        command = [program_path("node"), EXAMPLE / "classify.js", trained]
        environment = zsl.environment | {"no_grpc_proxy": "127.0.0.1"}
        return subprocess.run(command, input=json.dumps(rows), env=environment, capture_output=True, text=True)

    needs((EXAMPLE / "node_modules").is_dir(), "`npm ci` to have run in clients/node")
    rows = world.features[:4]
    found, expected = (
        [json.loads(line) for line in run(rows.tolist()).stdout.splitlines()],
        client.classify(trained, rows, 3),
    )
    assert [[answer["label"] for answer in row] for row in found] == expected.labels.tolist()
    assert [answer["probability"] for row in found for answer in row] == pytest.approx(expected.probabilities.ravel())
    refusal = run([[1, 2]])
    assert refusal.returncode == 1
    assert "has rows of 2 values" in refusal.stderr
