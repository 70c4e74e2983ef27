"""The manual agrees with the code, and with itself."""

import inspect
import posixpath
import re
import shlex
from dataclasses import fields, is_dataclass

import click
import pytest

import zslclient
import zslengine
from tests.docs.pages import PAGES, ROOT
from tools import reference
from zslapi import limits
from zslapi.names import LONGEST_NAME
from zslapi.v1 import classifiers_pb2, common_pb2, inference_pb2, jobs_pb2, review_pb2, versions_pb2
from zslclient.cli.main import zsl
from zslserver.cli import main as zsl_server


def reference_page(name):
    return PAGES[f"docs/reference/{name}.md"]


def commands_of(path, command):
    if isinstance(command, click.Group):
        return [found for name, inner in command.commands.items() for found in commands_of(f"{path} {name}", inner)]
    return [(path, command)]


@pytest.mark.parametrize("page", reference.PAGES)
def test_a_generated_page_is_up_to_date(page):
    assert PAGES[f"docs/reference/{page}"] == reference.up_to_date_text(page), "run: python -m tools.reference"


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(page), target)) if target else page
            assert (ROOT / path).exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in ["", *anchors], (page, target)


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]


def test_every_zsl_line_parses():
    lines = re.findall(r"^(?:\$ )?zsl (.*)", "".join(PAGES.values()), re.MULTILINE)
    assert len(lines) > 40
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        zsl.commands[name].make_context(name, arguments)


@pytest.mark.parametrize(("program", "group"), [("zsl", zsl), ("zsl-server", zsl_server)])
def test_every_command_and_flag_is_documented(program, group):
    for path, command in commands_of(program, group):
        flags = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
        for word in (path, *flags):
            assert re.search(rf"(`|, ){word}[ ,`]", reference_page(program)), word


def test_every_rpc_and_field_is_documented():
    for module in (classifiers_pb2, common_pb2, inference_pb2, jobs_pb2, review_pb2, versions_pb2):
        rpcs = [name for service in module.DESCRIPTOR.services_by_name.values() for name in service.methods_by_name]
        names = [
            name for message in module.DESCRIPTOR.message_types_by_name.values() for name in message.fields_by_name
        ]
        assert [name for name in (*rpcs, *names) if not re.search(rf"\b{name}`", reference_page("rpcs"))] == []


def test_every_limit_is_documented():
    counts = [value for name, value in vars(limits).items() if name.startswith(("MOST_", "WIDEST_"))]
    stated = [f"{limits.MESSAGE_BYTES >> 20} MiB", *(f"{count:,}" for count in [*counts, LONGEST_NAME])]
    assert [limit for limit in stated if f"| {limit} " not in reference_page("limits")] == []
    assert limits.LARGEST_VALUE == 1e15


@pytest.mark.parametrize(("package", "page"), [(zslclient, "sdk"), (zslengine, "library")])
def test_every_public_name_is_documented(package, page):
    assert [name for name in package.__all__ if not re.search(rf"`{name}\b", reference_page(page))] == []


def test_every_sdk_method_is_documented_with_its_parameters():
    methods = [getattr(zslclient.Client, name) for name in dir(zslclient.Client) if not name.startswith("_")]
    functions = [getattr(zslclient, name) for name in zslclient.__all__ if name.islower()]
    for method in (*methods, *functions):
        (documented,) = re.findall(rf"^- `{method.__name__}\((.*?)\)`", reference_page("sdk"), re.MULTILINE)
        parameters = [name for name in inspect.signature(method).parameters if name != "self"]
        assert re.findall(r"(?:^|, )\**(\w+)", documented) == parameters


def test_every_sdk_result_is_documented_with_its_fields():
    for result in filter(is_dataclass, (getattr(zslclient, name) for name in zslclient.__all__)):
        (line,) = re.findall(rf"^- \*\*`{result.__name__}`\*\*.* Fields: (.*)", reference_page("sdk"), re.MULTILINE)
        listed = re.sub(r"\(.*?\)", "", line)
        assert re.findall(r"`(\w+)`", listed) == [field.name for field in fields(result)]
