"""A data set on its way to a server, whose samples or classes may still need encoding."""

from dataclasses import dataclass, field

from zslclient.embedding.encoders import Encoders
from zslclient.files.readers.dataset import Dataset
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.to_wire import Rows
from zslclient.workflows.registering import Definitions, definitions


@dataclass(frozen=True, eq=False)
class Draft(Dataset):
    """With `raw` rows, the features have no columns. Nor have the prototypes, with `descriptions`."""

    raw: RawRows | None = None
    descriptions: list[list[str]] | None = None  # a list for each of the file's classes; any may be empty
    encoders: Encoders = field(default_factory=Encoders)
    discard_content: bool = False

    @property
    def rows(self) -> Rows:
        return self.features if self.raw is None else self.raw

    @property
    def definitions(self) -> Definitions:
        return definitions(self.class_names, self.prototypes if self.descriptions is None else self.descriptions)
