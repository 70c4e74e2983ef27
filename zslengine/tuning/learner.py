"""Trains one encoder: the loss, the steps, and checkpoints that resume to the same result."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from zslencoders.tuning.network import Network
from zslengine.arrays import Arrays, Indexes, unit_rows
from zslengine.methods.settings import TuneSettings
from zslengine.methods.task import Task
from zslengine.monitor import Monitor
from zslengine.tuning.batches import Batch, Batches
from zslengine.tuning.corpus import Corpus, Reader

_TEMPERATURE = 0.07
_RATE, _WEIGHTS_AT_THAT_RATE = 2e-4, 10_650_000  # MiniLM's
_WARMING_SHARE = 0.1
_QUANTISING_EXAMPLES = 40
_MOMENTS = ("exp_avg", "exp_avg_sq")


def tune(settings: TuneSettings, task: Task, corpus: Corpus, rows: Indexes, target: Path, monitor: Monitor) -> Reader:
    """Tune on these rows and their classes' descriptions, and write the encoder into the empty folder `target`."""
    network = Network(corpus.encoder, task.device)
    readers = network.samples, network.descriptions
    batches = Batches(corpus.texts, corpus.descriptions, task.data.labels, rows, readers, settings, task.seed)
    learner = _Learner(network, batches, torch.tensor(unit_rows(task.data.features[batches.rows])))
    size = sum(weight.numel() for weight in network.weights.values())
    rate, steps = settings.learning_rate or _RATE * min(math.sqrt(_WEIGHTS_AT_THAT_RATE / size), 2), len(batches)
    for step in range(learner.restore(monitor.restore()), steps):
        share = min((step + 1) / (_WARMING_SHARE * steps + 1), (steps - step) / ((1 - _WARMING_SHARE) * steps))
        monitor.report(step + 1, steps, {"tuning": learner.step(batches[step], rate * share, monitor).item()})
        monitor.checkpoint(learner.snapshot, final=step + 1 == steps)
    network.save(target, batches.examples(_QUANTISING_EXAMPLES))
    return Reader(target, torch.get_num_threads())


class _Learner:
    """`untuned` has the first encoder's unit vector for each of the batches' rows."""

    def __init__(self, network: Network, batches: Batches, untuned: Tensor) -> None:
        self._network, self._untuned, self._steps = network, untuned.to(network.device), len(batches)
        self._rows, self._labels = batches.rows, torch.tensor(batches.labels, device=network.device)
        self._weights = list(network.weights.values())
        self._optimizer = torch.optim.Adam(self._weights, betas=(0.9, 0.99), fused=True)
        self._done = 0

    def step(self, batch: Batch, rate: float, monitor: Monitor) -> Tensor:
        """Each run of texts gives its gradient at once, so that memory does not grow with the batch."""
        device, total = self._network.device, self._untuned.new_zeros(())
        described = normalize(self._network(batch.descriptions))
        descriptions = described.detach().requires_grad_()
        targets, rows = torch.tensor(batch.targets, device=device), torch.tensor(batch.rows, device=device)
        plain, mixed = len(rows), len(targets) - len(rows)
        weights = torch.tensor([1 / plain] * plain + [1 / max(mixed, 1)] * mixed, device=device)
        for positions, vectors in self._network.in_runs(batch.texts):
            monitor.stop_if_cancelled()
            places, scaled = torch.tensor(positions, device=device), normalize(vectors) / _TEMPERATURE
            loss = weights[places] @ cross_entropy(scaled @ descriptions.T, targets[places], reduction="none")
            # With a mask, the host would wait for a GPU to count the rows.
            picks = torch.tensor(np.flatnonzero(np.less(positions, plain)), device=device)
            loss = loss + self._loss_among_rows(scaled[picks], rows[places[picks]]) / plain
            loss.backward()
            total += loss.detach()
        described.backward(descriptions.grad)
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._done += 1
        return total

    def _loss_among_rows(self, scaled: Tensor, rows: Tensor) -> Tensor:
        """A text must also pick out its class's other texts, as they were before tuning, which limits the drift."""
        is_own = rows[:, None] == torch.arange(len(self._labels), device=rows.device)
        fellows = ((self._labels[rows, None] == self._labels) & ~is_own).float()
        logits = (scaled @ self._untuned.T).masked_fill(is_own, -1e4)
        return cross_entropy(logits, fellows / fellows.sum(dim=1, keepdim=True).clamp(min=1), reduction="sum")

    def snapshot(self) -> Arrays:
        """After the last step, only the weights are of use."""
        tensors = {f"weights/{index}": weight for index, weight in enumerate(self._weights)}
        for index, weight in enumerate(self._weights if self._done < self._steps else ()):
            tensors |= {f"{name}/{index}": self._optimizer.state[weight][name] for name in _MOMENTS}
        arrays = {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}
        return arrays | {"steps": np.array(self._done), "rows": self._rows}

    @torch.no_grad()
    def restore(self, saved: Arrays) -> int:
        """Return the steps done. If samples were deleted meanwhile, the checkpoint may not fit, and is left."""
        if not np.array_equal(saved.get("rows", ()), self._rows):
            return 0
        self._done = int(saved["steps"])
        for index, weight in enumerate(self._weights):
            weight.copy_(torch.tensor(saved[f"weights/{index}"]))
            if self._done < self._steps:
                state = {name: saved[f"{name}/{index}"] for name in _MOMENTS} | {"step": np.float32(self._done)}
                self._optimizer.state[weight] = {
                    name: torch.tensor(values, device=weight.device) for name, values in state.items()
                }
        return self._done
