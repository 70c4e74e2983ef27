"""The RPCs and their messages, as the comments in the protos describe them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tools.reference.markdown import code_list, table

_PROTOS = Path(__file__).parents[2] / "protos" / "zslapi" / "v1"
# The page's introduction explains these once.
_USUAL_FIELDS = {"string classifier", "string request_id", "int32 page_size", "string page_token"}
_USUAL_FIELDS |= {"string next_page_token"}


@dataclass
class _Declaration:
    text: str
    comment: str
    members: list["_Declaration"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.text.split()[0]

    @property
    def name(self) -> str:
        return self.text.split()[1]


def blocks() -> list[str]:
    declarations = [declaration for path in sorted(_PROTOS.glob("*.proto")) for declaration in _parse(path)]
    types = {declared.name: declared for declared in declarations if declared.kind in ("message", "enum")}
    result = []
    for service in (declared for declared in declarations if declared.kind == "service"):
        result += [f"## {service.name}", service.comment]
        for rpc in service.members:
            result += [f"### `{rpc.name.partition('(')[0]}`", rpc.comment]
            messages = re.findall(r"\((stream )?(\w+)\)", rpc.text)
            for role, (stream, name) in zip(("request", "response"), messages, strict=True):
                result.append(_fields(f"{role} {stream}", types.pop(name)))
    result.append("## Types")
    for name, declared in sorted(types.items()):
        result += [f"### `{name}`", declared.comment, _fields("member", declared)]
    return result


def _parse(path: Path) -> list[_Declaration]:
    """Read a file that has one declaration a line, each below its comment. The compiled descriptors drop comments."""
    open_blocks, comment = [_Declaration("file", "")], list[str]()
    for line in map(str.strip, path.read_text("utf-8").splitlines()):
        if line.startswith("//"):
            comment.append(line.removeprefix("//").strip())
        elif line == "}":
            open_blocks.pop()
        elif line:
            text = re.split(r" = | \{|;", line.replace("google.protobuf.", ""))[0]
            open_blocks[-1].members.append(declaration := _Declaration(text, " ".join(comment)))
            comment = []
            if line.endswith("{"):
                open_blocks.append(declaration)
    return open_blocks[0].members


def _fields(heading: str, declared: _Declaration) -> str:
    usual = [member for member in declared.members if heading != "member" and member.text in _USUAL_FIELDS]
    rows = [row for member in declared.members if member not in usual for row in _rows(member)]
    if usual:
        rows.append((code_list(member.name for member in usual), "[As usual](#usual-fields)."))
    return table([heading, "meaning"], rows)


def _rows(member: _Declaration, indent: str = "") -> Iterator[tuple[str, str]]:
    yield f"{indent}`{member.text}`", member.comment
    for inner in member.members:
        yield from _rows(inner, indent + "&emsp;")
