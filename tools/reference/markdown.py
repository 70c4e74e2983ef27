"""The few pieces of Markdown that the generated pages use."""

from collections.abc import Iterable, Sequence


def one_line(text: str) -> str:
    return " ".join(text.split())


def code_list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table, or nothing if there are no rows."""
    lines = [" | ".join(one_line(cell).replace("|", r"\|") for cell in cells) for cells in (headings, *rows)]
    lines.insert(1, " | ".join(["---"] * len(headings)))
    return "\n".join(f"| {line} |" for line in lines) if rows else ""
