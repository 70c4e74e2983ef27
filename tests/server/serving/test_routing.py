"""Rejecting the less sure rows, and those that are like the samples labelled "none of these"."""

import numpy as np
import pytest

from tests import topics
from tests.server.harness import refused
from tests.server.http.web import Web
from tests.topics import NAMES
from zslapi.names import NONE_OF_THESE
from zslclient import ClassChange
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry

ROWS, LABELS = topics.draw(300, 9, noise=1.5)


def trained(server, **options):
    name = topics.create(server.client, **{"noise": 1.5} | options)
    server.train(name, method="auto")
    return name


def reached(client, name, rows=ROWS, labels=LABELS):
    result = client.classify(name, rows)
    return (result.labels[:, 0] == labels)[~result.rejected].mean(), (~result.rejected).mean()


@pytest.mark.parametrize(("tests", "source", "count"), [(100, "test", 1000), (1, "held-out", 600)])
def test_the_precision_holds_on_new_rows(server, client, tests, source, count):
    name = trained(server, tests=tests)
    assert reached(client, name)[0] < 0.85
    report = client.set_routing(name, 0.92)
    assert (report.version, report.routing.source, report.routing.rows) == (2, source, count)
    assert reached(client, name) == (pytest.approx(0.92, abs=0.03), pytest.approx(report.routing.coverage, abs=0.06))
    assert report == client.get_routing(name) == client.set_routing(name, 0.92)
    assert report.curve.points[-1].coverage == 1 and report.current.precision >= 0.92
    assert client.set_routing(name, None).routing is None
    assert not client.classify(name, ROWS).may_reject


@pytest.mark.sqlite_only
def test_every_way_of_calling_rejects_alike_unless_it_has_its_own_threshold(server, client):
    name, web, rows = trained(server), Web.of(server), ROWS[:12]
    threshold = client.set_routing(name, 0.95).routing.threshold
    result = client.classify(name, rows, top_k=2)
    expected = (result.probabilities[:, 0] < threshold).tolist()
    assert result.rejected.tolist() == expected and 0 < sum(expected) < len(rows)
    assert [client.classify(name, row).rejected[0] for row in rows] == expected

    def over_http(part, **options):
        return [row["rejected"] for row in web.classify(name, {"features": part.tolist(), **options}).ok["results"]]

    assert over_http(rows) == [over_http(row[None])[0] for row in rows] == expected
    assert not any(over_http(rows, min_probability=0))
    assert client.classify(name, rows, min_probability=1).rejected.all()
    own = client.classify(name, ROWS, false_reject_rate=0.01).rejected
    assert np.array_equal(own, client.classify(name, ROWS, version=1, false_reject_rate=0.01).rejected)
    with refused("INVALID_ARGUMENT", "min_probability"):
        client.classify(name, rows, min_probability=95)


@pytest.mark.sqlite_only
def test_each_model_gets_its_own_threshold(server, client):
    name = trained(server, each=3, tests=60)
    first = client.set_routing(name, 0.9).routing
    client.upload_samples(name, *topics.draw(100, 4, noise=1.5))
    second = server.train(name, method="auto")
    assert second.routing.precision == 0.9 and second.routing.threshold != first.threshold
    assert client.get_version(name, client.roll_back_version(name, 1).version).routing == first
    assert client.get_version(name, client.promote_version(name, second.number)).routing == second.routing

    client.register_classes(name, {"twin": topics.PROTOTYPES[0]})
    report = client.get_routing(name)
    assert report.routing == second.routing and "'twin'" in report.curve.notes[0]
    assert client.get_version(name, client.promote_version(name, second.number)).routing != second.routing


@pytest.mark.sqlite_only
def test_a_precision_that_cannot_be_shown_is_refused_and_a_later_model_says_so(server, client):
    with refused("FAILED_PRECONDITION", "no held-out rows"):
        client.set_routing(trained(server, each=0), 0.9)
    name = trained(server)
    with refused("FAILED_PRECONDITION", "no threshold reaches", "600 held-out training rows"):
        client.set_routing(name, 0.999)
    for precision in (1, -0.5, float("nan")):
        with refused("INVALID_ARGUMENT", "precision"):
            client.set_routing(name, precision)
    threshold = client.set_routing(name, 0.9).routing.threshold
    routing = server.train(name, force=True).routing  # gaussian keeps no answers for held-out rows
    assert (routing.threshold, routing.source) == (threshold, "") and "earlier model" in routing.warning


def test_a_retired_class_is_rejected_at_once_and_after_training(server, client):
    name, (rows, labels) = trained(server, noise=0.8), topics.draw(100, 9, noise=0.8)
    retired = labels == NAMES[0]
    client.change_classes(name, [ClassChange(NAMES[0], remove=True, merge_into=NONE_OF_THESE)])
    for _ in range(2):
        rejected = client.classify(name, rows).rejected
        assert rejected[retired].mean() > 0.85 and rejected[~retired].mean() < 0.03
        assert [client.classify(name, row).rejected[0] for row in rows[:11]] == rejected[:11].tolist()
        server.train(name, method="auto")
    assert Registry(server.database, Budget(1 << 30)).get(name).none_of_these is not None
    client.delete_samples(name, topics.ids_of([0]))
    assert not client.classify(name, rows).rejected.any()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("split", ["train", "test"])
def test_an_accepted_row_of_no_class_counts_against_the_precision(server, client, split):
    name = trained(server, tests=40, noise=0.8)
    before = client.get_routing(name).curve.points[-1].precision
    client.upload_samples(name, topics.draw(6, 7, noise=0.8)[0], [NONE_OF_THESE] * 60, split=split)
    assert client.get_routing(name).curve.points[-1].precision < before - 0.04
