"""Keeps text as text in a spreadsheet, which would run `=1+1` and turn `007`, `TRUE` or `MAR1` into numbers."""

import re

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_PLAIN_TEXT = re.compile(rf"[\W\d]|(true|false)$|({_MONTH})[a-z]*\W*\d[\W\d]*$", re.IGNORECASE)
_HARMLESS = re.compile(rf"(0|[1-9][0-9]{{0,14}})$|(?!.*\b({_MONTH}))\d.*[^\W\d]{{3}}", re.IGNORECASE)


def guarded(text: str) -> str:
    return f"'{text}" if _NOT_PLAIN_TEXT.match(text) else text


def unguarded(cell: str) -> str:
    """The inverse of `guarded`. Any other apostrophe, as in `'t Hooft`, is part of the text."""
    return cell[1:] if cell and guarded(cell[1:]) == cell else cell


def guarded_where_needed(text: str) -> str:
    """For a file that programs read too: `17` and `028.Brown_Creeper` come through a spreadsheet as they are."""
    return text if _HARMLESS.match(text) else guarded(text)
