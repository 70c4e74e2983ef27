"""Whatever an argument is, the SDK returns or raises `ZslError`, and the server reports no fault of its own.

Each call has good arguments but for one. ZSL_FUZZ_SCALE=40 tries every odd value for every parameter.
"""

import asyncio
import inspect
import io
import random
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import zslclient
from tests.fuzzing import scaled
from tests.server import data, raw
from zslclient import AsyncClient, ClassChange, Client, ZslError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

SURROGATE = "a\ud800"
SCALARS = [2**31, 2**63, -(2**63) - 1, 2**63 - 1, 10**5000, -1, 1.5, float("nan"), float("inf"), True, None, object()]
SCALARS += [SURROGATE, "\udc80", "a\0b", "", "x" * 70_000, b"\xff", Path("a\0b"), np.uint64(2**63), np.array(3), 1j]
ODDITIES = [*SCALARS, [], {}, np.ones(3), [[1], [2, 3]], [[2**64]], *([item] for item in SCALARS)]
ODDITIES += [{item: "a"} for item in (SURROGATE, "a\0b", 3, None)] + [{"a": item} for item in SCALARS]
VECTOR, CLASS = data.WORLD.prototypes[0], data.WORLD.class_names[0]
FUNCTIONS = [value for name in zslclient.__all__ if inspect.isfunction(value := getattr(zslclient, name))]
METHODS = [name for name in dir(Client) if not name.startswith("_") and name != "close"]


@pytest.fixture
def good(server, live, tmp_path):
    """A function that gives a call's good arguments. Those of a call that would wait for a worker are refused."""
    client, texts = server.client, raw.live(server, raw.text_encoder(server), raw.TOPICS)
    client.upload_samples(live.name, data.ROWS[:1], [CLASS], ids=["sample"])
    (tmp_path / "rows.csv").write_text(f"text,label\nhello,{next(iter(raw.TOPICS))}\n")
    common = {"client": client, "name": live.name, "features": data.ROWS[:1], "batches": [data.ROWS[:1]]}
    common |= {"images": [raw.picture("red")], "texts": ["hello"], "items": ["hello"], "descriptions": ["a greeting"]}
    common |= {"class_name": CLASS, "class_names": ["absent"], "new_name": CLASS, "prototypes": {CLASS: VECTOR}}
    common |= {"changes": [ClassChange(CLASS, prototype=VECTOR)], "ids": ["sample"], "labels": [CLASS], "path": "out"}
    common |= {"version": 1, "old": 1, "keep": 5, "precision": None, "timeout": 5, "undo_group": "step"}
    common |= {"job_id": client.list_jobs(live.name)[0].id, "classifier": client.get_classifier(texts)}
    special = {
        "create_classifier": {"feature_width": 1, "prototype_width": 1},
        "create_from_names": {"classes": ["twice", "twice"]},
        "delete_classifier": {"name": "absent"},
        "delete_samples": {"ids": ["absent"]},
        "import_dataset": {"path": data.WORLD.save(tmp_path / "pack.npz"), "dry_run": True},
        "import_files": {"name": texts, "samples": "rows.csv"},
        "label_samples": {"labels": {"sample": CLASS}},
        "prepare_encoder": {"kind": "smell"},
        "submit_job": {"name": texts},
        "train": {"method": "magic", "pool": "magic"},
    }

    def arguments_of(function):
        parameters = inspect.signature(function).parameters
        given = {name: common.get(name) for name, entry in parameters.items() if entry.default is entry.empty}
        in_words = {"name": texts} if function.__name__.endswith("_texts") else {}
        return given | in_words | special.get(function.__name__, {})

    with chdir(tmp_path):
        yield arguments_of


def cases_of(functions, good, count):
    """Every parameter, or field of a `ClassChange`, has its turn before any has a second."""
    chance, rounds = random.Random(0), []
    for function in functions:
        for name in inspect.signature(function).parameters:
            rounds.append([(function, {name: odd}) for odd in chance.sample(ODDITIES, len(ODDITIES))])
        for field in vars(ClassChange(CLASS)) if function.__name__ == "change_classes" else ():
            changes = (ClassChange(**{"name": CLASS, "prototype": VECTOR, field: odd}) for odd in ODDITIES)
            rounds.append([(function, {"changes": [change]}) for change in chance.sample([*changes], len(ODDITIES))])
    cases = [case for turn in zip(*rounds, strict=True) for case in turn][: scaled(count) * len(rounds)]
    return [(function, good(function) | odd, next(iter(odd))) for function, odd in cases]


def fault_in(error):
    if not isinstance(error, ZslError) or error.code.name in ("INTERNAL", "UNKNOWN", "UNAVAILABLE"):
        return f"{type(error).__name__}: {error}"[:200]
    is_readable = len(str(error).splitlines()) == 1 and "metadata size" not in str(error)
    return None if is_readable else f"{error!s:.200}"


# What longer runs have found.
FOUND = [
    ("classify_images", "images", [10**5000]),
    ("encode_samples", "items", ["\udc80"]),
    ("import_dataset", "path", "x" * 300),
    ("import_files", "hold_out", np.uint64(2**63)),
    ("prepare_encoder", "model", "x" * 300),
    ("prepare_encoder", "model", "\udc80"),
    ("train", "settings", {"a": 10**5000}),
    ("with_undo_group", "undo_group", 1),
]


def test_every_method_and_function(client, good):
    functions = {name: getattr(client, name) for name in METHODS} | {each.__name__: each for each in FUNCTIONS}
    faults, cases = set(), cases_of(functions.values(), good, 2)
    cases += [(functions[name], good(functions[name]) | {odd: value}, odd) for name, odd, value in FOUND]
    for function, arguments, odd in cases:
        try:
            result = function(**arguments)
            if isinstance(result, Client):
                result.delete_samples(**good(client.delete_samples))
            elif inspect.isgenerator(result):
                list(result)
        except Exception as error:
            faults |= {(function.__name__, odd, fault)} if (fault := fault_in(error)) else set()
    assert not faults, "\n".join(map(ascii, sorted(faults)))


@pytest.mark.sqlite_only
def test_the_methods_that_the_async_client_has_its_own_code_for(server, good):
    own = ("classify", "classify_texts", "classify_stream", "watch_job", "wait_for_job", "train", "get_version")

    async def find_faults():
        async with AsyncClient(server.address, retries=0) as client:
            for function, arguments, odd in cases_of([getattr(client, name) for name in own], good, 4):
                try:
                    result = function(**arguments)
                    _ = [item async for item in result] if inspect.isasyncgen(result) else await result
                except Exception as error:
                    faults.update([(function.__name__, odd, fault)] if (fault := fault_in(error)) else [])

    faults = set()
    asyncio.run(find_faults())
    assert not faults, "\n".join(map(ascii, sorted(faults)))


@pytest.mark.sqlite_only
def test_the_constructor(server):
    """An odd address is only refused or kept. Nothing is called, so nothing connects to it."""
    faults = set()
    for name in inspect.signature(Client).parameters:
        for odd in filter(lambda odd: name != "address" or isinstance(odd, np.ndarray) or odd, ODDITIES):
            try:
                Client(**{"address": server.address, name: odd}).close()
            except Exception as error:
                faults |= {(name, fault)} if (fault := fault_in(error)) else set()
    assert not faults, "\n".join(map(ascii, sorted(faults)))


@pytest.mark.sqlite_only
def test_the_message_names_the_argument(client, trained):
    name = trained()
    calls = {
        "version is 9223372036854775808, which is out of range": lambda: client.get_version(name, 2**63),
        "feature_width is 2147483648, which is out of range": lambda: client.create_classifier("wide", 2**31, 1),
        r"ids\[1\] is 'a\\ud800', which has half": lambda: client.delete_samples(name, ["a", SURROGATE]),
        r"changes\[0\].name is 'a\\ud800'": lambda: client.change_classes(name, [ClassChange(SURROGATE, remove=True)]),
        r"a text is 'a\\ud800'": lambda: client.delete_samples(name, iter([SURROGATE])),
        "job_id is '3'; give an integer": lambda: list(client.watch_job(name, "3")),
        "path is .*; give text or a path": lambda: client.export_onnx(name, io.BytesIO()),
    }
    for message, call in calls.items():
        with pytest.raises(ZslError, match=message):
            call()


@pytest.mark.sqlite_only
def test_what_is_no_arguments_fault_is_left_alone(client, trained):
    assert client.get_version(trained().encode(), None).live
    with pytest.raises(ZeroDivisionError):
        client.classify(trained(), data.ROWS, on_progress=lambda *_: 1 / 0)
    with pytest.raises(TypeError, match="colour"):
        client.get_classifier(trained(), colour=2**63)
