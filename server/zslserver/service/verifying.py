"""Puts what is damaged into words: one line for each thing, with its cure."""

from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import inspect

import zslmigrations
from zslengine.errors import InvalidInputError
from zslserver.errors import CorruptDataError
from zslserver.service.classes.wording import listed
from zslserver.store.damage import findings
from zslserver.store.damage.salvage import salvage
from zslserver.store.damage.tables import damaged_tables
from zslserver.store.database import Database
from zslserver.store.tables import Classifier

_MOST_NUMBERS = 10


def check_readable(database: Database) -> None:
    """The database is not migrated, since it may be the backup to go back to."""
    try:
        with database.read() as session:
            is_ours = inspect(session.connection()).has_table(Classifier.__tablename__)
    except CorruptDataError:
        raise CorruptDataError(
            "the database's list of tables is damaged, so none can be read; restore a backup"
        ) from None
    if not is_ours:
        raise InvalidInputError("the database has none of zslengine's tables; give the server's --data-dir or URL")
    with suppress(CorruptDataError), database.read() as session:
        if zslmigrations.is_behind(session.connection()):
            raise InvalidInputError("the database is an older release's; run `zsl-server migrate` on it, or on a copy")


def damage_in(database: Database) -> Iterator[str]:
    """If the classifiers or the encoders cannot even be listed, only their table is named."""
    with suppress(CorruptDataError):
        for classifier in findings.damaged_classifiers(database):
            yield from (f"{classifier.name!r}: {line}" for line in _of_classifier(classifier))
    with suppress(CorruptDataError):
        for encoder in findings.damaged_encoders(database):
            yield f"the encoder {encoder.kind}:{encoder.model} is damaged; prepare it again in a saved copy"
    for place in damaged_tables(database):
        yield f"there is damage in {place}; save a copy"


def save_the_rest(database: Database, target: Database) -> Iterator[str]:
    """Say what the copy lacks. That may be less than is damaged, since its indexes are new."""
    for loss in salvage(database, target):
        lost = f"{loss.class_count} of its classes and {loss.sample_count} of its samples"
        live = f"version {loss.live_version}" if loss.live_version else "no version"
        yield f"in the copy, {loss.name!r} has lost {lost}; {live} is live"


def _of_classifier(damaged: findings.DamagedClassifier) -> Iterator[str]:
    if damaged.class_names:
        cure = "give them again as they were, with `zsl register --replace`"
        yield f"damaged classes: {listed(damaged.class_names)}; {cure}"
    if damaged.lacks_classes:
        yield "some classes cannot be read; in a saved copy, import the classes and their samples again"
    if damaged.live_version in damaged.versions:
        # The same model would be stored in the same chunks, which cannot be overwritten if a page of theirs is damaged.
        yield f"the live version, {damaged.live_version}, is damaged; roll back, or train again in a saved copy"
    if others := [str(number) for number in damaged.versions if number != damaged.live_version]:
        more = f" and {len(others) - _MOST_NUMBERS} more" if len(others) > _MOST_NUMBERS else ""
        yield f"damaged versions: {', '.join(others[:_MOST_NUMBERS])}{more}; delete them"
    for batch in damaged.batches:
        if batch.sample_ids is None:
            yield f"some samples of upload {batch.revision} cannot be read; import them again in a saved copy"
        elif batch.sample_ids:
            yield f"damaged samples in upload {batch.revision}: {listed(batch.sample_ids)}; import or delete them"
    if damaged.lacks_samples:
        yield "some samples cannot be read; import them again in a saved copy"
