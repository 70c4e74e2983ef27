"""`+tune`: train the text encoder on the seen classes, and then run the method on its vectors."""

from zslengine.tuning.corpus import Corpus
from zslengine.tuning.training import train_tuned

__all__ = ["Corpus", "train_tuned"]
