"""A data set on its way to a server, whose samples or classes may still need encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from zslapi.names import NONE_OF_THESE
from zslclient.embedding.encoders import Encoders
from zslclient.files.readers.dataset import Dataset
from zslclient.files.readers.rows import digest
from zslclient.files.readers.samples import SampleFile
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.to_wire import Rows
from zslclient.workflows.registering import Definitions, definitions

UNLABELED, NO_CLASS = -1, -2  # in `labels`, beside the positions of classes
# The split of each of `lists`. The last two hold the rows that fit no class.
SPLITS = {"trainval": "train", "test_seen": "test", "test_unseen": "test", "unlabeled": "unlabeled"}
SPLITS |= {"train_none": "train", "test_none": "test"}


@dataclass(frozen=True, eq=False)
class Draft(Dataset):
    """With `raw` rows, the features have no columns. Nor have the prototypes, with `descriptions`."""

    raw: RawRows | None = None
    descriptions: list[list[str]] | None = None  # a list for each of the file's classes; any may be empty
    encoders: Encoders = field(default_factory=Encoders)
    discard_content: bool = False
    source: SampleFile | None = None  # the file of samples, unless it is a pack

    @property
    def rows(self) -> Rows:
        return self.features if self.raw is None else self.raw

    @cached_property
    def sample_ids(self) -> Sequence[str]:
        """A pack's ids come from a digest and the row numbers, so a second import replaces it."""
        if self.ids:
            return self.ids
        prefix = digest(self.features)
        return [f"{prefix}:{row}" for row in range(len(self.features))]

    def label_names(self, key: str) -> list[str]:
        """The label of each row in one of `lists`."""
        if key == "unlabeled":
            return []
        labels = self.labels[self.lists[key]].tolist()
        return [NONE_OF_THESE if label == NO_CLASS else self.class_names[label] for label in labels]

    @property
    def definitions(self) -> Definitions:
        return definitions(self.class_names, self.prototypes if self.descriptions is None else self.descriptions)
