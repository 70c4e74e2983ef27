"""The words for splits, in a table's column and in folders' names."""

# Training makes its own folds, so there is no validation split. Rows that the user held out stay held out.
VALIDATION_WORDS = ("val", "valid", "validation", "dev", "eval", "evaluation")
SPLITS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["test", "testing", "test_seen", "test_unseen", *VALIDATION_WORDS], "test"),
    **dict.fromkeys(["unlabeled", "unlabelled"], "unlabeled"),
}


def validation_notes(words: list[str]) -> list[str]:
    count = sum(word in VALIDATION_WORDS for word in words)
    return [f"Validation rows, which count as test rows: {count}."] if count else []
