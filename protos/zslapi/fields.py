"""Puts a message that names the fields of a request into the words of whoever filled them: a flag, or a file's row."""

import re
from collections.abc import Callable, Mapping

# What to call a field. A function gets the item's index, and may return None to leave the field as it is.
Wordings = Mapping[str, str | Callable[[int], str | None]]

_INDEX = re.compile(r"\[(\d+)\]| row (\d+)")
_PART = r"[A-Za-z][A-Za-z_]*(?:\[\d+\]| row \d+)?"
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)"""
_QUOTED_OR_PATH = re.compile(rf"{_QUOTED}|(?<![\w/\\.+-])((?>{_PART}(?:\.{_PART})*))(?![\w/\\:=-])")
_BEFORE_SUBJECT, _AFTER_SUBJECT = re.compile(r"(^|\bboth |\band )\Z"), re.compile(r" (is|are|has|holds|names|and) ")


def reworded(message: str, wordings: Wordings) -> str:
    """Replace each field that `wordings` has. Quoted text is left alone.

    A key is the end of a field's path, with `[]` for an index or a row: `changes[].id` and `id` both match
    `changes[3].id`, and the longer wins. `# changes` matches the word where it is counted, as in "2 of 9 changes (".
    """

    def replacement(match: re.Match[str]) -> str:
        if (path := match[1]) is None:
            return match[0]
        before, is_counted = message[: match.start()], message.startswith(" (", match.end())
        prefix = "# " if is_counted and re.search(r"\d \Z", before) else ""
        # A plain word, such as "count", is a field only as the subject of a sentence.
        is_subject = _BEFORE_SUBJECT.search(before) and _AFTER_SUBJECT.match(message, match.end())
        parts = path.split(".") if prefix or is_subject or not path.isalpha() else []
        for end in (".".join(parts[start:]) for start in range(len(parts))):
            if isinstance(wording := wordings.get(prefix + _INDEX.sub("[]", end)), str):
                return wording
            if wording is not None and (index := _INDEX.search(end)):
                return wording(int(index[1] or index[2])) or path
        return path

    return _QUOTED_OR_PATH.sub(replacement, message)
