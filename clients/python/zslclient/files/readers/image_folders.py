"""Images in folders: CLASS/IMAGE, or SPLIT/CLASS/IMAGE."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from zslclient.errors import ZslError
from zslclient.files.readers.splits import SPLITS, validation_notes

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_SPLIT_FOLDER = re.compile(rf"({'|'.join(SPLITS)})[ _-]?(set|data|images|\d*)")
_AS_CLASSES = "If they are classes, move them all into one folder named train"


class ImageFolder(NamedTuple):
    images: list[Path]  # relative to the folder
    labels: list[str]
    splits: list[str]  # empty if the top folders are classes
    notes: list[str]


def read_image_folder(path: Path, labelled: bool) -> ImageFolder:
    """Unless the images are to be `labelled`, they get no splits, and no arrangement of folders is refused."""
    inside = sorted(entry.relative_to(path) for entry in _entries(path) if entry.is_file())
    files = [file for file in inside if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    if not (images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]):
        raise ZslError(f"there is no image in it; give a folder for each class, of {', '.join(IMAGE_SUFFIXES)} files")
    notes = [f"Files left out, not being images: {len(files) - len(images)}."] * (len(files) > len(images))
    tops = [_folder(image, 0) for image in images]
    words = {top: _split_word(top) for top in tops if top}
    with_subfolders = {_folder(image, 0) for image in images if _folder(image, 1)}
    if not (with_subfolders and all(words.values())):
        return ImageFolder(images, tops, [], notes + (_doubts(words, with_subfolders) if labelled else []))

    splits = [SPLITS[words[top]] if top else "unlabeled" for top in tops]
    labels = ["" if split == "unlabeled" else _folder(image, 1) for image, split in zip(images, splits, strict=True)]
    if not labelled:
        return ImageFolder(images, labels, [], notes)
    notes.append(f"Folders read as splits: {', '.join(words)}.")
    notes += validation_notes([words[top] for top, label in zip(tops, labels, strict=True) if label])
    return ImageFolder(images, labels, splits, notes)


def _entries(path: Path) -> Iterator[Path]:
    """A split's or a class's folder may be a link, which `rglob` follows only at its start."""
    for top in path.iterdir():
        for start in top.iterdir() if _split_word(top.name) and top.is_dir() else [top]:
            yield start
            yield from start.rglob("*")


def _folder(image: Path, depth: int) -> str:
    return image.parts[depth].strip() if depth < len(image.parts) - 1 else ""


def _split_word(folder: str) -> str:
    match = _SPLIT_FOLDER.fullmatch(folder.strip().lower())
    return match[1] if match else ""


def _doubts(words: dict[str, str], with_subfolders: set[str]) -> list[str]:
    """Refuse, or warn of, folders that would be classes but look like splits. `train` beside `bus` is a class."""
    named = [top for top, word in words.items() if word]
    if len(named) > 1 and with_subfolders.intersection(named):
        other = next(top for top, word in words.items() if not word)
        raise ZslError(
            f"the folders {named[0]!r} and {named[1]!r} are named as splits, but {other!r} is not; "
            f"move it out, or name it as a split. {_AS_CLASSES}"
        )
    doubtful = [top for top in sorted(with_subfolders) if SPLITS.keys() & re.findall("[a-z]+", top.lower())]
    if len(named) == len(words) > 1 or doubtful:
        return [
            f"Warning: the folder {(doubtful or named)[0]!r} is read as a class; if it is a split, "
            "arrange all the images as train/CLASS/IMAGE and test/CLASS/IMAGE."
        ]
    return []
