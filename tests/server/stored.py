"""What a database holds of a classifier's samples, whatever the server shows."""

from sqlalchemy import text


def stored_samples(server, name):
    """How many samples have rows, and how many have features."""
    classifier_id, width = server.id_of(name), server.client.get_classifier(name).feature_width
    places = "SELECT DISTINCT batch_id, position FROM samples WHERE classifier_id = :id"
    sizes = "SELECT length(data) FROM chunks JOIN blob_chunks USING (digest) JOIN sample_batches USING (blob_id)"
    sizes = server.query(f"{sizes} WHERE classifier_id = :id", id=classifier_id)
    byte_count = sum(size - 129 * (size % 2) for size in sizes)  # less the masks
    return len(server.query(places, id=classifier_id)), byte_count / (4 * width)


def expire_undo(server, name):
    """As if seven days had passed."""
    ageing = text("UPDATE undo_steps SET ended_at = '2000-01-01 00:00:00.000000' WHERE classifier_id = :id")
    classifier_id = server.id_of(name)
    with server.database.write() as session:
        session.execute(ageing, {"id": classifier_id})
