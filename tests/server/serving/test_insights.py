"""What the engine says of a model reaches the caller whole: rankings, suggestions, mistakes, bias and rejection."""

from collections import Counter
from dataclasses import asdict, replace
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD
from tests.server.harness import refused
from zslapi import limits
from zslapi.v1 import versions_pb2
from zslengine import train
from zslengine.evaluation.metrics import Metrics
from zslengine.evaluation.pools import rank_by_frequency
from zslengine.evaluation.suggestions import suggest
from zslengine.methods.task import Candidate
from zslserver.service.review.suggesting import suggest_samples
from zslserver.service.samples import pools
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry

POOL = WORLD.features[WORLD.test[::2]]


@pytest.fixture(scope="module")
def known(shared_server):
    """A classifier with a pool, and its model. Its training reported known metrics and candidates."""
    calls, results = Calls(shared_server, data.fill(shared_server.client)), []
    shared_server.client.upload_samples(calls.name, POOL[:50], ids=map(str, range(50)))
    shared_server.client.upload_samples(calls.name, POOL[50:])

    def train_with_extras(*arguments, **options):
        result = train(*arguments, **options)
        candidates = (Candidate("narrow", {"ridge": 0.5, "kernel": "rbf"}, 61.5, 0.25),)
        results.append(result.model)
        return replace(result, expected=Metrics(70.5, 40, 60, None, ()), candidates=candidates)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zslserver.jobs.attempt.train", train_with_extras)
        calls.train()
    return calls, results[0]


def test_a_version_says_what_training_expected_and_tried(known):
    calls, _ = known
    version, (listed,) = calls.ask("GetVersion").version, calls.ask("ListVersions").versions
    expected, (tried,) = version.expected_metrics, version.candidates
    assert (expected.t1, expected.u, expected.s, expected.HasField("h")) == (70.5, 40, 60, False)
    assert (tried.name, dict(tried.settings), tried.t1, tried.weight) == (
        "narrow",
        {"ridge": 0.5, "kernel": "rbf"},
        61.5,
        0.25,
    )
    assert (listed.expected_metrics, listed.candidates) == (expected, [])


@pytest.mark.sqlite_only
def test_bias_and_rejection_hold_in_the_server_and_in_the_file(known):
    (calls, model), options = known, {"unseen_bias": 2.5, "false_reject_rate": 0.25}
    reply = calls.classify(ROWS, top_k=32, **options)
    content = b"".join(piece.data for piece in calls.ask("ExportVersion", **options))
    probabilities, rejected = onnxruntime.InferenceSession(content).run(None, {"features": ROWS})
    for expected in (probabilities, model.predict_proba(ROWS, unseen_bias=2.5)):
        data.assert_same_answers(data.answers_of(reply), dict(zip(WORLD.class_names, expected.T, strict=True)))
    assert list(reply.rejected) == rejected.tolist() == model.rejects(ROWS, 0.25).tolist()
    assert 0.05 < np.mean(rejected) < 0.5
    assert calls.classify(ROWS).rejected == b""


@pytest.mark.parametrize("options", [{"unseen_bias": np.nan}, {"false_reject_rate": 0.9}, {"false_reject_rate": -1}])
@pytest.mark.sqlite_only
def test_a_bad_bias_or_rate_is_refused(known, options):
    with refused("INVALID_ARGUMENT", *options):
        known[0].classify(ROWS, **options)
    with refused("INVALID_ARGUMENT", *options):
        list(known[0].ask("ExportVersion", **options))


@pytest.mark.sqlite_only
def test_mistakes_are_those_of_the_served_answers(known):
    calls, _ = known
    guesses = calls.server.client.classify(calls.name, ROWS).labels[:, 0]
    expected = Counter(pair for pair in zip(WORLD.names(WORLD.test), guesses, strict=True) if pair[0] != pair[1])
    classes = calls.ask("EvaluateVersion", with_mistakes=True).metrics.classes
    assert (
        {(score.name, guess): count for score in classes for guess, count in score.mistakes.items()} == expected != {}
    )
    assert not any(score.mistakes for score in calls.ask("EvaluateVersion").metrics.classes)


@pytest.mark.parametrize("metric", ["cf", "pncf"])
@pytest.mark.parametrize(("pool", "rows"), [("", POOL), ("test-unseen", WORLD.features[WORLD.test_unseen])])
def test_a_pool_ranks_the_classes(known, metric, pool, rows):
    calls, model = known
    expected = rank_by_frequency(model, rows, pool_is_unseen=bool(pool), normalised=metric == "pncf")
    assert calls.ask("GetHardness", metric=metric, pool=pool).ranking == versions_pb2.Ranking(**asdict(expected))


@pytest.mark.parametrize(("pool", "count", "size"), [("", 0, 20), ("unlabeled-unseen", 70, 70)])
def test_suggestions_name_samples_by_their_ids(known, pool, count, size):
    calls, model = known
    ids = [sample.id for sample in calls.samples(split="SPLIT_UNLABELED")]
    expected = [(ids[suggestion.row], *suggestion.guesses[0]) for suggestion in suggest(model, POOL, bool(pool), size)]
    reply = calls.ask("SuggestSamples", pool=pool, count=count)
    assert [(suggestion.id, suggestion.guess, suggestion.probability) for suggestion in reply.suggestions] == expected
    assert (reply.version, len(expected)) == (1, size)


def test_a_large_pool_is_sampled_from_end_to_end(known, monkeypatch):
    calls, _ = known
    monkeypatch.setattr(pools, "_MOST_FEATURE_VALUES", 16 * data.WIDTH)
    backend = Mock(database=calls.server.database, registry=Registry(calls.server.database, Budget(1 << 30)))
    ids = [sample.id for sample in calls.samples(split="SPLIT_UNLABELED")]
    rows = sorted(ids.index(pick.id) for pick in suggest_samples(backend, calls.name, 100, "unlabeled").suggestions)
    assert [row // (len(POOL) // 16) for row in rows] == list(range(16))


@pytest.mark.parametrize(
    ("rpc", "fields", "code", "words"),
    [
        ("GetHardness", {"metric": "CF"}, "INVALID_ARGUMENT", ["metric is 'CF'", "pncf"]),
        ("GetHardness", {"metric": "cf", "pool": "train"}, "INVALID_ARGUMENT", ["pool is 'train'"]),
        ("GetHardness", {"metric": "cf"}, "FAILED_PRECONDITION", ["pool is 'unlabeled'", "no such samples"]),
        ("SuggestSamples", {}, "FAILED_PRECONDITION", ["pool is 'unlabeled'", "no such samples"]),
        ("SuggestSamples", {"pool": "test"}, "INVALID_ARGUMENT", ["pool is 'test'", "unlabeled-unseen"]),
        ("SuggestSamples", {"count": -1}, "INVALID_ARGUMENT", ["count is -1"]),
        ("SuggestSamples", {"count": limits.MOST_SUGGESTIONS + 1}, "RESOURCE_EXHAUSTED", ["count is 1001"]),
    ],
)
def test_a_bad_question_is_refused(server, trained, rpc, fields, code, words):
    with refused(code, *words):
        Calls(server, trained()).ask(rpc, **fields)
