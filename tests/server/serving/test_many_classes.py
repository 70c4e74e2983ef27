"""Pages of hardness, and the short cuts that a model with many classes takes."""

import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD
from tests.server.harness import refused
from tests.server.http.web import Web
from zslengine import rank_by_similarity
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry
from zslserver.serving.runtime import ClassifyOptions
from zslserver.serving.scoring import few_classes

pytestmark = pytest.mark.sqlite_only

NEW = np.random.default_rng(0).random((8, data.PROTOTYPE_WIDTH), np.float32)


def pages(calls, between=lambda: None, **fields):
    found = [calls.ask("GetHardness", page_size=3, **fields)]
    while found[-1].next_page_token:
        between()
        found.append(calls.ask("GetHardness", page_size=3, page_token=found[-1].next_page_token, **fields))
    return found


@pytest.mark.parametrize("fields", [{}, {"metric": "cf", "pool": "test"}])
def test_pages_make_up_the_unpaged_reply_while_classes_change(live, fields, monkeypatch):
    client, new = live.server.client, enumerate(NEW)
    whole = live.ask("GetHardness", **fields)
    assert not whole.next_page_token
    unpaged = client.get_hardness(live.name, **fields)
    monkeypatch.setattr("zslclient.calls.versions._RANKED_A_PAGE", 3)
    assert client.get_hardness(live.name, **fields) == unpaged

    def register():
        index, prototype = next(new)
        client.register_classes(live.name, {f"new {index}": prototype})

    first, *later = pages(live, register, **fields)
    assert later
    assert len(first.ranking.classes) == len(first.training_rankings[0].classes) == 3
    assert {page.version for page in later} == {whole.version}
    assert [entry for page in (first, *later) for entry in page.ranking.classes] == [*whole.ranking.classes]


def test_each_change_shows_in_the_next_ranking(live):
    client = live.server.client
    for change in (
        {"name": "new", "create": True, "prototype": NEW[0]},
        {"name": "new", "prototype": NEW[1]},
        {"name": "new", "new_name": "renamed"},
        {"name": WORLD.class_names[0], "remove": True},
    ):
        live.change(change)
        listed = client.list_classes(live.name, with_prototypes=True)
        expected = rank_by_similarity(
            *zip(*((entry.name, entry.prototype, entry.seen) for entry in listed), strict=True)
        )
        ranked = client.get_hardness(live.name).ranking.classes
        assert [vars(entry) | {"confusers": tuple(entry.confusers)} for entry in ranked] == [
            *map(vars, expected.classes)
        ]


def test_a_page_of_a_ranking_that_is_gone_is_refused(server):
    calls = Calls(server, data.create(server.client))
    first = Web.of(server).rpc("VersionService/GetHardness", classifier=calls.name, pageSize=3).json
    assert len(first["ranking"]["classes"]) == 3
    for index, prototype in enumerate(NEW[:3]):
        server.client.register_classes(calls.name, {f"new {index}": prototype})
        assert len(calls.ask("GetHardness").ranking.classes) == len(WORLD.class_names) + index + 1
    with refused("FAILED_PRECONDITION", "changed since the first page"):
        calls.ask("GetHardness", page_token=first["nextPageToken"])
    with refused("INVALID_ARGUMENT", "page_token"):
        calls.ask("GetHardness", page_token="3")
    with refused("INVALID_ARGUMENT", "page_size is -1"):
        calls.ask("GetHardness", page_size=-1)


@pytest.mark.parametrize("recipe", ["gaussian", "paper"])
def test_a_narrow_scope_scored_alone_gets_the_same_answer(server, trained, recipe, monkeypatch):
    served, names = Registry(server.database, Budget(1 << 30)).get(trained(recipe)), np.array(WORLD.class_names)
    scopes = [names[~WORLD.seen][:2].tolist(), [names[WORLD.seen][0], names[~WORLD.seen][0]]]

    def answers():
        return [served.distribution(ROWS[:20], ClassifyOptions(scope, unseen_bias=0.5))[0] for scope in scopes]

    expected = answers()
    monkeypatch.setattr(few_classes, "_LARGE_BYTES", 0)
    monkeypatch.setattr(served, "_session", None)
    np.testing.assert_allclose(answers(), expected, atol=1e-4)
