"""A class has one name, however Unicode spells it, and keeps the spelling that it was first given."""

import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.harness import refused
from tests.server.http.web import Web
from zslclient import ClassChange, ZslError
from zslengine.errors import InvalidInputError
from zslserver.errors import AlreadyExistsError
from zslserver.service import keys
from zslserver.values import Role

COMPOSED, DECOMPOSED = "caf\xe9", "cafe\u0301"
SAME = [
    (DECOMPOSED, COMPOSED),
    ("Vi\xea\u0323t", "Vi\u1ec7t"),  # half composed, as Vietnamese keyboards type it
    ("\ud55c", "\u1112\u1161\u11ab"),
    ("\ufeffowl", "owl"),  # the first line of a file that Windows saved
    ("duck", "du\u200bck\u200e"),
]
# Each differs from its neighbour by a joiner or a variation selector, which changes how it is drawn.
DIFFERENT = ["می\u200cرود", "میرود", "क्\u200dष", "क्ष", "👩\u200d🚀", "👩🚀", "❤\ufe0f", "❤"]
INVISIBLE = ["\u200b", "\u200d\u200c", "\ufeff", "\u2060 \xad", "\u3164", "\u2800", "\ufe0f", "\U000e0041"]
VECTOR, ROW = data.WORLD.prototypes[0] + 1, data.ROWS[:1]


def test_another_spelling_finds_the_class_and_cannot_make_a_second(client, live):
    name = live.name
    client.register_classes(name, {first: VECTOR for first, _ in SAME})
    for first, other in SAME:
        with pytest.raises(ZslError, match="exists in the spelling"):
            client.register_classes(name, {other: VECTOR})
        assert client.classify(name, ROW, scope=[other]).labels.tolist() == [[first]]
        assert client.classify(name, ROW, 2, labels=[other, first]).labels.tolist() == [[other]]
    client.upload_samples(name, ROW, [COMPOSED], ids=["uploaded"])
    client.upload_samples(name, ROW + 1, ids=["labelled"])
    client.label_samples(name, {"labelled": COMPOSED})
    client.add_examples(name, COMPOSED, ROW + 2, ids=["example"])
    client.correct(name, ROW + 3, COMPOSED)
    client.remove_classes(name, ["owl"], merge_into=COMPOSED)
    assert [sample.label for sample in client.list_samples(name, label=COMPOSED)] == [DECOMPOSED] * 4
    assert client.list_mistakes(name, label=COMPOSED) == []
    corrected = client.classify(name, ROW + 3, labels=["duck", COMPOSED])
    assert (corrected.labels.tolist(), corrected.corrected.tolist()) == ([[COMPOSED]], [True])
    with pytest.raises(ZslError, match="exists in the spelling"):
        client.rename_class(name, "duck", COMPOSED)
    client.rename_class(name, COMPOSED, COMPOSED)
    assert COMPOSED in live.class_names()


def test_one_call_cannot_bring_two_spellings_and_its_labels_find_its_classes(server, client):
    name = data.create(client)
    with pytest.raises(ZslError, match=r"classes\[1\] repeats"):
        client.register_classes(name, {COMPOSED: VECTOR, DECOMPOSED: VECTOR})
    message = data.upload_message(name, ROW, finish=True, labels=[COMPOSED])
    message.classes.add(name=DECOMPOSED, prototype=VECTOR)
    server.classifiers.UploadSamples(iter([message]))
    assert [sample.label for sample in client.list_samples(name)] == [DECOMPOSED]


def test_a_former_name_is_known_in_any_spelling(client):
    name = data.create(client)
    client.update_classifier(name, guarded=True)
    client.register_classes(name, {DECOMPOSED: VECTOR})
    client.rename_class(name, DECOMPOSED, "coffee")
    client.upload_samples(name, ROW, [COMPOSED])
    assert [sample.label for sample in client.list_samples(name)] == ["coffee"]
    with pytest.raises(ZslError, match="a former name of 'coffee'"):
        client.register_classes(name, {COMPOSED: VECTOR})


@pytest.mark.sqlite_only
def test_joiners_tell_names_apart_and_an_invisible_name_is_refused(server, client, text_classifier):
    calls = Calls(server, data.create(client))
    client.register_classes(calls.name, dict.fromkeys(DIFFERENT, VECTOR))
    assert calls.class_names()[-len(DIFFERENT) :] == DIFFERENT
    for invisible in INVISIBLE:
        for change in ({"name": invisible, "create": True}, {"name": DIFFERENT[0], "new_name": invisible}):
            with refused("INVALID_ARGUMENT", ascii(invisible), "invisible"):
                calls.change(change)
    with pytest.raises(ZslError, match=r"invisible \(zero width space\)"):
        client.create_classifier("\u200b", 1, 1)
    answer = Web.of(server).classify(text_classifier, {"texts": ["hello"], "labels": ["tea", "\u200b"]})
    answer.refused(400, "invalid_argument", "labels[1]", "invisible")


def test_classes_that_an_earlier_release_stored_stay_reachable(server, client):
    name, old = data.fill(client), [COMPOSED, DECOMPOSED, "\u200b"]
    for before, after in zip(data.WORLD.class_names, old, strict=False):
        renaming = "UPDATE class_definitions SET name = :after, checksum = NULL"  # that release wrote none
        renaming += " WHERE name = :before AND classifier_id = :id"
        server.change(renaming, after=after, before=str(before), id=server.id_of(name))
    server.train(name)
    for label in old:
        assert client.classify(name, ROW, scope=[label]).labels.tolist() == [[label]]
        client.add_examples(name, label, ROW, ids=["latest"])
        assert client.list_samples(name, label=label)[-1].id == "latest"
    assert set(client.classify(name, ROW, 3, labels=old).labels[0]) == set(old)
    mending = [ClassChange(DECOMPOSED, remove=True, merge_into=COMPOSED), ClassChange("\u200b", new_name="blank")]
    client.change_classes(name, mending)
    assert Calls(server, name).class_names()[:2] == [COMPOSED, "blank"]


def test_classifiers_and_keys_cannot_look_alike_and_sample_ids_are_exact(server, client):
    prefix = data.new_name()
    client.create_classifier(prefix + DECOMPOSED, data.WIDTH, 1)
    with pytest.raises(ZslError, match="exists"):
        client.create_classifier(prefix + COMPOSED, 1, 1)
    with pytest.raises(ZslError, match=r"did you mean '.*cafe\\u0301', which looks the same"):
        client.get_classifier(prefix + COMPOSED)
    assert client.upload_samples(prefix + DECOMPOSED, data.ROWS[:2], ids=[COMPOSED, DECOMPOSED]) == 2


@pytest.mark.sqlite_only
def test_a_key_has_one_name_in_any_spelling(server):
    keys.create_key(server.database, DECOMPOSED, Role.CLASSIFY)
    with pytest.raises(AlreadyExistsError):
        keys.create_key(server.database, COMPOSED, Role.CLASSIFY)
    with pytest.raises(InvalidInputError, match="invisible"):
        keys.create_key(server.database, "\u200b", Role.CLASSIFY)
    keys.revoke_key(server.database, COMPOSED)
    assert [key.revoked for key in keys.list_keys(server.database) if key.name == DECOMPOSED] == [True]
