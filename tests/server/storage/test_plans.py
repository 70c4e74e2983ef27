"""PostgreSQL's statistics describe the classifiers that it last saw. A newer one must not make a query quadratic."""

from contextlib import closing, contextmanager

import pytest
from sqlalchemy import event, select, text

from zslserver.store import blobs, classifiers
from zslserver.store.database import Database
from zslserver.store.samples import batches, contents, edits, reverting, sample_ids
from zslserver.store.samples.snapshots import TRAIN, Snapshot
from zslserver.store.sweeping import erasing
from zslserver.store.tables import ClassDefinition, Classifier, SampleBatch

ROWS, CLASSES = 600, 100
# What the database held when it was last analysed: classifiers, batches of each, and rows of each batch.
PASTS = {"nothing": (0, 0, 0), "one upload": (1, 1, 1000), "a few": (5, 2, 100), "one row each": (40, 1, 1)}


def add_classifier(session, name, class_count):
    columns = {"feature_width": 1, "prototype_width": 1, "feature_names": [], "attribute_names": []}
    classifier = Classifier(name=name, shared_space=False, encoder="", class_revision=1, **columns)
    classifiers.add(session, classifier)
    shared = {"classifier_id": classifier.id, "prototype": b"", "first_revision": 1}
    session.add_all(ClassDefinition(class_id=1 + row, name=str(row), **shared) for row in range(class_count))
    return classifier


def add_batch(session, classifier, ids):
    labels = [(sample_id, 1 + row % CLASSES) for row, sample_id in enumerate(ids)]
    kept = [(row, contents.Content(False, b"a text")) for row in range(len(ids))]
    batches.add_training_samples(session, classifier, blobs.create(session), labels, kept)


def rows_handled(plan):
    assert plan["Node Type"] != "Seq Scan", "this plan may be kept while the table grows"
    each = plan["Actual Rows"] + sum(count for key, count in plan.items() if key.startswith("Rows Removed by"))
    return plan["Actual Loops"] * max(each, 1) + sum(map(rows_handled, plan.get("Plans", ())))


@contextmanager
def explained(database):
    """Gives, for each statement that reads samples, the rows that its plan handles."""
    work = []

    def explain(connection, cursor, statement, parameters, context, many):
        if not many and "samples" in statement and "WHERE" in statement:
            with cursor.connection.transaction(force_rollback=True):
                plan = cursor.connection.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters).fetchone()
            work.append((rows_handled(plan[0][0]["Plan"]), statement))

    event.listen(database.engine, "before_cursor_execute", explain)
    yield work
    event.remove(database.engine, "before_cursor_execute", explain)


@pytest.mark.parametrize("past", PASTS)
def test_the_work_of_a_query_grows_with_the_samples_and_not_with_their_square(cluster, past):
    classifier_count, batch_count, row_count = PASTS[past]
    ids = [f"id {row}" for row in range(ROWS)]
    with closing(Database(cluster.new_database())) as database:
        database.migrate()
        with database.write() as session:
            for number in range(classifier_count):
                old = add_classifier(session, f"old {number}", min(row_count, CLASSES))
                for batch in range(batch_count):
                    add_batch(session, old, [f"{batch} {row}" for row in range(row_count)])
            session.execute(text("ANALYZE"))
        with database.write() as session, explained(database) as work:
            new = add_classifier(session, "new", CLASSES)
            add_batch(session, new, ids)
            for start in range(0, 6, 2):
                add_batch(session, new, ids[start : start + 2])
            add_batch(session, new, ids[ROWS // 2 :])
            snapshot = Snapshot.of(new)
            locations = snapshot.locations(session, TRAIN)
            assert len(locations) == snapshot.count(session, TRAIN) == ROWS
            assert len(snapshot.trained_class_ids(session)) == CLASSES
            assert len(session.execute(snapshot.listed(None, range(1, CLASSES + 1), 0, 0).limit(ROWS)).all()) == ROWS
            assert len(session.execute(snapshot.listed(None, [], 0, 0).limit(ROWS)).all()) == ROWS
            assert len(snapshot.newest_training_locations(session, range(1, CLASSES + 1), 5)) == CLASSES
            assert len(snapshot.some_locations(session, snapshot.labelled_class_ids(session), 5)) == 5 * CLASSES
            assert len(sample_ids.find(session, snapshot, ids)) == ROWS
            assert sorted(map(sample_ids.of, sample_ids.rows_at(session, snapshot, locations))) == sorted(ids)
            last = session.scalars(
                select(SampleBatch).filter_by(classifier_id=new.id, revision=snapshot.revision)
            ).one()
            assert len(batches.positions_of(session, last, ids)) == ROWS // 2
            assert len(session.execute(erasing.replaced_by(last)).all()) == ROWS // 2
            assert edits.merge(session, new, {1: 2}) == {2}
            assert len(reverting.edited(session, new, [new.sample_revision])[0]) >= ROWS // CLASSES
            assert [counts.total() for counts in reverting.end_batches(session, new, [last.revision])] == [
                ROWS // 2
            ] * 2
            assert len(edits.end_replaced(session, new, ids)) > ROWS
            assert len(session.execute(erasing.deleted_between(new.id, 1, new.sample_revision)).all()) > ROWS
    most, statement = max(work)
    assert most < 100 * ROWS, statement
