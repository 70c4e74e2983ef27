"""The soak's writer and model, on one server with no faults. The whole soak needs minutes: `./run bench soak`."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchmarks.soak.tally import BreachError, Tally
from benchmarks.soak.writer import Writer
from tests.server import data


@pytest.mark.sqlite_only
def test_the_model_agrees_with_a_server_and_notices_a_lost_write(server):
    http_address = server.wait_for_line("http on ").split()[-1]
    member = SimpleNamespace(name="the server", channel=server.channel, http_address=http_address, signal=0)
    fleet = SimpleNamespace(server=lambda *_: nullcontext(member), had_outage_since=lambda _: False)
    writer = Writer(name := data.new_name(), fleet, tally := Tally(), seed="0")
    for steps in (60, 0):
        for job_id in writer.ledger.open_jobs:
            server.run_job(job_id)
        for _ in range(steps):
            writer.step()
    writer.finish()
    assert tally.counts["jobs succeeded"]
    assert not tally.counts["breaches"]

    server.client.delete_samples(name, [server.client.list_samples(name)[0].id])
    with pytest.raises(BreachError, match="1 missing samples"):
        writer.finish()
