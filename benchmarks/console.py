"""How long the console takes over its pages, in Chromium, with 10,000 classes and 100,000 texts."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from zslclient import Client
from zslclient.demo.local_server import local_server

_NAME = "large"
_WIDTH = 384
_CLASSES, _TRAINED_CLASSES = 10_000, 200
_ROWS = {"train": 50_000, "test": 10_000, "unlabeled": 40_000}
# A model's size sets the cost of a page, and how well it was trained does not.
_NO_SEARCH = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0}
_WAIT_MILLISECONDS = 600_000


def run() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder), http=True) as server,
        Client(server.address) as client,
    ):
        _fill(client)
        _measure(f"http://{server.http_address}/", psutil.Process(server.pid))


def _fill(client: Client) -> None:
    random = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in random.choice(list("abcdefghiklmnoprstu"), (20_000, 6))])
    names = [f"{' '.join(random.choice(words, 2))} {number}" for number in range(_CLASSES)]
    client.create_classifier(_NAME, encoder=f"text:{_static_encoder(client, words.tolist(), random)}")
    client.register_classes(_NAME, names[:_TRAINED_CLASSES])
    for split, count in _ROWS.items():
        labels = [names[at] for at in random.integers(_TRAINED_CLASSES, size=count)]
        fillers = random.choice(words, (count, 12))
        texts = [f"{label} {' '.join(filler)}" for label, filler in zip(labels, fillers, strict=True)]
        client.upload_texts(_NAME, texts, None if split == "unlabeled" else labels, split=split)
    client.train(_NAME, "gaussian", settings=_NO_SEARCH)
    client.register_classes(_NAME, names[_TRAINED_CLASSES:])


def _static_encoder(client: Client, words: list[str], random: np.random.Generator) -> str:
    """A random vector for each word, which encodes 100,000 texts in seconds."""
    vocabulary = {word: at for at, word in enumerate(dict.fromkeys(["?", *words]))}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tokenizer.save(str(folder / "tokenizer.json"))
        save_file(
            {"embeddings": random.standard_normal((len(vocabulary), _WIDTH), np.float32)}, folder / "model.safetensors"
        )
        modules = [{"path": "", "type": "sentence_transformers.models.StaticEmbedding"}]
        (folder / "modules.json").write_text(json.dumps(modules))
        return client.prepare_encoder("text", folder).model


def _measure(url: str, server: psutil.Process) -> None:
    """Processor time is given too, since it holds on a busy machine."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = chromium.new_page(reduced_motion="reduce")  # with no GPU, a spinner would be most of its work
        page.set_default_timeout(_WAIT_MILLISECONDS)
        print("| step | seconds | the server's processor | the browser's |\n|---|---|---|---|")
        for step, act, shown in _steps(page, url):
            browser = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
            before = np.array([time.monotonic(), _busy_seconds([server]), _busy_seconds(browser)])
            act()
            page.locator(shown).first.wait_for()
            taken = [time.monotonic(), _busy_seconds([server]), _busy_seconds(browser)] - before
            print(f"| {step} | {' | '.join(f'{seconds:.2f}' for seconds in taken)} |", flush=True)


def _steps(page: Page, url: str) -> list[tuple[str, Callable[[], object], str]]:
    """Each step's name, what the user does, and what shows once it is over."""

    def visit(path: str) -> Callable[[], object]:
        return lambda: page.goto(f"{url}#/c/{_NAME}/{path}")

    def enter(label: str, text: str) -> Callable[[], object]:
        def act() -> None:
            page.get_by_label(label).fill(text)
            page.keyboard.press("Enter")

        return act

    return [
        ("open the console", visit("try"), "textarea"),
        ("classify a text", enter("Text", "where is my card?"), ".verdict"),
        ("list the classes", visit("classes"), "tbody tr"),
        ("then show their hardness and confusers", lambda: None, ".meter"),
        ("search the classes", enter("Find a class", "9999"), "tbody tr:only-child"),
        ("list the samples", visit("samples"), ".samples"),
        ("turn a page of them", lambda: page.get_by_role("button", name="Next").click(), "text=Page 2"),
        ("search all their texts in vain", enter("Find a sample", "no such words"), "text=no such samples"),
        ("open the review queue", visit("review"), ".question"),
        ("label a sample, until it is saved", lambda: page.keyboard.press("1"), "text=All saved"),
        ("show accuracy", visit("accuracy"), ".coverage"),
        ("open a confusion", lambda: page.locator("summary").first.click(), ".mistakes li"),
    ]


def _busy_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total
