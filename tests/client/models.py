"""Gets the real default models, and writes the pictures that the tiny ones know."""

from tests.encoders.tiny_models import COLOURS, painted
from tests.programs import needs
from zslclient import ZslError


def prepared_or_skipped(client, kind):
    try:
        return client.prepare_encoder(kind).model
    except ZslError as error:
        needs("cannot fetch" not in str(error), f"the model hub: {error}")
        raise


def write_pictures(folder, seeds=range(3)):
    """Write a folder for each colour, and return the files."""
    paths = []
    for colour in COLOURS:
        (folder / colour).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            paths.append(folder / colour / f"{seed}.png")
            painted(colour, seed).save(paths[-1])
    return paths
