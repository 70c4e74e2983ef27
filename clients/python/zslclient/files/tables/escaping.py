"""Keeps text as text in a spreadsheet, which would run `=1+1` and turn `007`, `TRUE` or `MAR1` into numbers."""

import re

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_CONVERTED_BY_SPREADSHEETS = re.compile(rf"[\W\d]|(true|false)$|({_MONTH})[a-z]*\W*\d[\W\d]*$", re.IGNORECASE)
_HARMLESS = re.compile(rf"(0|[1-9][0-9]{{0,14}})$|(?!.*\b({_MONTH}))\d.*[^\W\d]{{3}}", re.IGNORECASE)
_OBEYED_BY_TERMINALS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)  # controls, and changes of direction
_FORMULA_AFTER_SEMICOLON = re.compile(r'(;[ "]*)(?=[=+\-@])')


def escaped(text: str) -> str:
    return f"'{text}" if _CONVERTED_BY_SPREADSHEETS.match(text) else text


def unescaped(cell: str) -> str:
    """Undo `escaped`. Any other apostrophe, as in `'t Hooft`, is part of the text."""
    return cell[1:] if cell and escaped(cell[1:]) == cell else cell


def escaped_where_needed(text: str) -> str:
    """Escape less, for a file that programs read too. A spreadsheet leaves `17` and `028.Brown_Creeper` alone."""
    return text if _HARMLESS.match(text) else escaped(text)


def one_line(text: str) -> str:
    """Return a user's text as one line that a terminal will only show."""
    return _OBEYED_BY_TERMINALS.sub(lambda found: found[0].encode("unicode_escape").decode(), " ".join(text.split()))


def escaped_prose(text: str) -> str:
    """For a cell that only people read. Where a spreadsheet splits at semicolons, it ignores the quotes round it."""
    return escaped(_FORMULA_AFTER_SEMICOLON.sub(r"\1'", one_line(text)))
