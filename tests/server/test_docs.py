import re
from pathlib import Path

from tests.server.harness import SERVICES
from zslapi import limits
from zslengine import checks
from zslserver.cli import main

DOCS = Path(__file__).parents[2] / "docs"
API, OPERATIONS = ((DOCS / name).read_text(encoding="utf-8") for name in ("api.md", "operations.md"))


def test_the_example_prints_what_it_says(server, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", API, re.DOTALL)
    assert example.count("127.0.0.1:50051") == 1
    job_done = "    server.run_job(job.id)\n    *_, last"  # this server has no worker
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    exec(example.replace("127.0.0.1:50051", server.address).replace("    *_, last", job_done), {"server": server})
    assert example.endswith(f"# {capsys.readouterr().out}")


def test_every_rpc_and_flag_is_documented():
    assert [name for service in SERVICES for name in service.methods_by_name if f"`{name}`" not in API] == []
    commands = [*main.commands.values(), *main.commands["keys"].commands.values()]
    flags = [option.opts[0] for command in commands for option in command.params if option.opts[0][0] == "-"]
    assert [flag for flag in flags if f"| `{flag}" not in OPERATIONS] == []
    assert [name for name in main.commands if f"| `zsl-server {name}" not in OPERATIONS] == []


def test_every_limit_is_documented():
    counts = [value for name, value in vars(limits).items() if name.startswith(("MOST_", "WIDEST_"))]
    stated = [f"{limits.MESSAGE_BYTES >> 20} MiB", *(f"{count:,}" for count in [*counts, checks.LONGEST_NAME])]
    assert [limit for limit in stated if f"| {limit} " not in API] == []
    assert limits.LARGEST_VALUE == checks.LARGEST_VALUE == 1e15
