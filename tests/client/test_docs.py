import inspect
import re
import shlex
import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import zslclient
from zslclient.cli.main import zsl as commands
from zslclient.files.readers.labels import LabelRow, read_labels

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
CLIENT, SDK, FORMATS = PAGES["client"], PAGES["sdk"], PAGES["formats"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def run_python(zsl, program):
    return subprocess.check_output([sys.executable, "-c", program], cwd=zsl.folder, env=zsl.environment, text=True)


def replay(zsl, page):
    """Runs a page's console sessions. In their output, `...` stands for anything."""
    steps = re.findall(r"^\$ zsl (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    assert steps
    for command, output in steps:
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", output)))
        assert re.fullmatch(pattern, printed := zsl.text(*shlex.split(command)), re.DOTALL), printed


def test_the_tutorial(zsl, text_model):
    for name, content in re.findall(r"```csv (\S+)\n(.*?)```", PAGES["tutorial"], re.DOTALL):
        (zsl.folder / name).write_text(content)
    replay(zsl, PAGES["tutorial"])
    assert all(f"$ {line}\n" in PAGES["tutorial"] for line in blocks(PAGES["README"], "sh")[-1].splitlines())


def test_every_command_line_in_the_docs_parses():
    lines = re.findall(r"^(?:\$ )?zsl (.*)", "".join(PAGES.values()), re.MULTILINE)
    assert len(lines) > 40
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands.commands[name].make_context(name, arguments)


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)(?:docs/)?(?:([\w-]+)\.md)?(?:#([\w-]+))?\)", text):
            headings = re.findall(r"^#+ (.*)", PAGES[target or page], re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
            assert anchor in ["", *anchors], (page, target)


def test_every_command_and_option_is_documented():
    for name, command in commands.commands.items():
        for word in (f"zsl {name}", *(flag for option in command.params for flag in option.opts if flag[0] == "-")):
            assert re.search(rf"`{word}\b", CLIENT), word


def test_every_method_is_documented_with_its_parameters():
    methods = [getattr(zslclient.Client, name) for name in dir(zslclient.Client) if name[0] != "_" and name != "close"]
    functions = [getattr(zslclient, name) for name in zslclient.__all__ if name.islower()]
    for method in (*methods, *functions):
        (documented,) = re.findall(rf"`{method.__name__}\((.*?)\)`", SDK)
        parameters = [name for name in inspect.signature(method).parameters if name != "self"]
        assert re.findall(r"(?:^|, )(\w+)", documented) == parameters


def test_every_result_is_documented_with_its_fields():
    for name in zslclient.__all__:
        assert re.search(rf"`{name}\b", SDK), name
        if is_dataclass(result := getattr(zslclient, name)):
            (row,) = re.findall(rf"^\| `{name}` \|(.*)", SDK, re.MULTILINE)
            assert re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", row)) == [field.name for field in fields(result)]


def test_the_sdk_example(zsl, address):
    (example,) = blocks(SDK, "python")
    program = example.replace('Client("127.0.0.1:50051")', f"Client({address!r})")
    assert program != example
    assert run_python(zsl, program) == "Snowy Owl 2\n"
    assert b"Snowy Owl" in (zsl.folder / "birds.onnx").read_bytes()


def test_the_examples_of_formats(zsl):
    run_python(zsl, *blocks(FORMATS, "python"))
    (zsl.folder / "birds.json").write_text(*blocks(FORMATS, "json"))
    replay(zsl, FORMATS)


def test_the_example_of_a_label_file(tmp_path):
    (tmp_path / "labels.csv").write_text(*blocks(FORMATS, "csv"))
    assert read_labels(tmp_path / "labels.csv") == ([LabelRow(2, "pool.npy:5f1c09ab:17", "Snowy Owl")], 1)
