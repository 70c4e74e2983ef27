"""The fuzz tests are seeded and quick. Set ZSL_FUZZ_SCALE to 20, say, to try that many times as many inputs."""

import io
import os
from zipfile import ZipFile


def scaled(count):
    return count * int(os.environ.get("ZSL_FUZZ_SCALE", "1"))


PIECES = [
    *(bytes([byte]) for byte in b'[]{}",;:|\t\r\n \\\0\xff\x80-+.e09'),
    b'""',
    b"\xef\xbb\xbf",
    b"\xff" * 4,
    b"\0" * 4,
]
PIECES += [b"9" * 30, b"9" * 5000, b"1e999", b"NaN", b"null", b"\\ud800", b"\\u0000", b"[" * 2000, "²٣\u200b".encode()]


def damaged(chance, content):
    """Return the bytes with a few changes: a bit flipped, a piece put in or over, a part repeated, or the end cut."""
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, piece, kind = chance.randrange(len(content) + 1), chance.choice(PIECES), chance.random()
        if kind < 0.25 and at < len(content):
            content[at] ^= 1 << chance.randrange(8)
        elif kind < 0.5:
            content[at : at + len(piece)] = piece
        elif kind < 0.85:
            content[at : at + chance.randint(0, 3)] = piece * chance.randint(0, 1)
        elif kind < 0.95:
            content[at:at] = content[chance.randrange(at + 1) : at]
        else:
            del content[at:]
    return bytes(content)


def with_damaged_member(chance, archive):
    """Damage one file inside a ZIP archive. Its checksum is mended, so that the damage reaches the file's parser."""
    result = io.BytesIO()
    with ZipFile(io.BytesIO(archive)) as source, ZipFile(result, "w") as target:
        chosen = chance.choice(source.namelist())
        for name in source.namelist():
            target.writestr(name, damaged(chance, source.read(name)) if name == chosen else source.read(name))
    return result.getvalue()
