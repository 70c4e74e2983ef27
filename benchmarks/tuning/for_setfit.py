"""Trains SetFit, in an environment of its own. It reads a task as JSON, and prints its answers and CPU time."""

import json
import sys
import time

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

_task = json.load(sys.stdin)
_model = SetFitModel.from_pretrained(_task["model"], device="cpu")
_arguments = TrainingArguments(
    num_iterations=_task["iterations"],
    seed=_task["seed"],
    save_strategy="no",
    show_progress_bar=False,
    report_to="none",
)
_rows = Dataset.from_dict({"text": _task["texts"], "label": _task["labels"]})
_started = time.process_time()
Trainer(model=_model, args=_arguments, train_dataset=_rows).train()
_seconds = time.process_time() - _started
print(json.dumps({"answers": _model.predict(_task["questions"], as_numpy=True).tolist(), "seconds": _seconds}))
