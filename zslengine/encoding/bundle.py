"""The stored form of a `ZeroShotClassifier`: a ZIP of its model, its encoders and a manifest. Nothing is pickled.

The members' names and the manifest's fields are the format, so they never change.
"""

import errno
import io
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from zslengine.encoding.encoders import Encoders
from zslengine.encoding.prepared import Prepared
from zslengine.errors import InvalidInputError
from zslengine.model.archive import read_part, write_part
from zslengine.model.model import Model

_FORMAT = 1
_MANIFEST, _MODEL = "classifier.json", "model.npz"
_SAMPLES, _DESCRIPTIONS = "encoder/", "descriptions/"


class Bundle(NamedTuple):
    model: Model
    encoders: Encoders
    parameters: dict[str, Any]
    classes: list[Any]
    feature_names: list[Any] | None


def save_bundle(bundle: Bundle, path: str | os.PathLike[str]) -> None:
    samples, descriptions = bundle.encoders.samples, bundle.encoders.descriptions
    parameters = dict(bundle.parameters)
    if isinstance(prototypes := parameters["prototypes"], Mapping):  # JSON would turn a number that is a key to text
        parameters["prototypes"] = {"pairs": list(prototypes.items())}
    manifest = {
        "format": _FORMAT,
        "parameters": parameters,
        "classes": bundle.classes,
        "feature_names": bundle.feature_names,
        "one_encoder": descriptions is samples,
    }
    model = io.BytesIO()
    write_part(bundle.model, model)
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        with ZipFile(draft := Path(folder, "classifier"), "w") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest, default=_plain))
            archive.writestr(_MODEL, model.getbuffer())
            for prefix, encoder in (
                (_SAMPLES, samples),
                (_DESCRIPTIONS, None if descriptions is samples else descriptions),
            ):
                for name, contents in encoder.files() if encoder else ():
                    archive.writestr(prefix + name, contents)
        draft.replace(path)


def load_bundle(path: str | os.PathLike[str]) -> Bundle:
    try:
        with ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > _FORMAT:
                raise InvalidInputError("this classifier was saved by a newer release of zslengine; upgrade to open it")
            model, samples = read_part(Model, io.BytesIO(archive.read(_MODEL))), _encoder(archive, _SAMPLES)
            encoders = Encoders(samples, samples if manifest["one_encoder"] else _encoder(archive, _DESCRIPTIONS))
        parameters = manifest["parameters"]
        if isinstance(parameters["prototypes"], dict):
            parameters["prototypes"] = dict(parameters["prototypes"]["pairs"])
        return Bundle(model, encoders, parameters, manifest["classes"], manifest["feature_names"])
    except InvalidInputError:
        raise
    except Exception as error:  # zipfile and json raise a dozen kinds for a damaged file
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno != errno.EINVAL):
            raise  # the path or the machine is at fault
        raise InvalidInputError(
            "the file is not a saved classifier, or is damaged; give one that ZeroShotClassifier.save wrote, "
            "or use load_model for one that save_model wrote"
        ) from None


def _encoder(archive: ZipFile, prefix: str) -> Prepared | None:
    names = [name for name in archive.namelist() if name.startswith(prefix) and not name.endswith("/")]
    return Prepared.from_files((name, archive.read(name)) for name in names) if names else None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return np.asarray(value).tolist() if hasattr(value, "__array__") else list(value)
