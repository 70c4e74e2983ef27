"""Finds labels that the other rows contradict.

A row is classified by the classes' means and by its nearest neighbours, with itself and its copies left out of both.
How much each counts is fitted to the labels, so a class that is several clusters is judged by the neighbours.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from zslengine.arrays import SMALLEST_NORM, Floats, Indexes, Mask, blocks, softmax, top_columns
from zslengine.evaluation.suggestions import GUESSES
from zslengine.review.points import distinct, membership, nearest, without_itself

# These were chosen on the training rows of CLINC150 and the grocery photographs.
_NEIGHBOURS = 20
_NEIGHBOUR_SHARPNESS, _LEAST_VOTE = 20.0, 0.01
_LEAST_ODDS = 8.0  # of the likeliest class against the label
_FEWEST_OTHERS = 2  # rows of its class, for a label to be judged
_MEAN_WEIGHTS, _VOTE_WEIGHTS = np.append(0, np.geomspace(3, 50, 9)), np.arange(0, 2.1, 0.25)
_NOISE = 0.01  # the least probability of a label in the fit, or wrong ones would flatten it
_MOST_FITTED_ROWS = 2000


@dataclass(frozen=True)
class WrongLabel:
    row: int
    guesses: list[tuple[int, float]]  # the likeliest classes in order, with their probabilities


@dataclass(frozen=True, eq=False)
class _Evidence:
    """Each array is rows x candidates. A row's candidates are its own label, and then its neighbours' labels."""

    classes: Indexes
    cosines: Floats  # with the mean of the class's other rows
    log_votes: Floats
    is_repeat: Mask

    def logits(self, weights: tuple[float, float], rows: slice | Indexes = slice(None)) -> Floats:
        logits = weights[0] * self.cosines[rows] + weights[1] * self.log_votes[rows]
        return np.where(self.is_repeat[rows], -np.inf, logits)


def find_wrong_labels(points: Floats, labels: Indexes, votes: Mask) -> list[WrongLabel]:
    """Likeliest first. `points` come from a `Projection`, and only those in `votes` speak for the others."""
    known, labels = np.unique(labels, return_inverse=True)
    first, copy_of = distinct(points, labels)
    is_voter = np.bincount(copy_of, votes, len(first)) > 0
    voters = first[is_voter]
    own = np.where(is_voter, is_voter.cumsum() - 1, -1)[copy_of]  # each row's place among the voters
    others = np.bincount(labels[voters], minlength=len(known))[labels] - (own >= 0)
    is_judged = others >= _FEWEST_OTHERS
    if not len(fitted := voters[is_judged[voters]]):
        return []
    evidence = _weigh(points, labels, voters, own)
    fitted = np.random.default_rng(0).permutation(fitted)[:_MOST_FITTED_ROWS]
    weights = max(
        product(_MEAN_WEIGHTS.tolist(), _VOTE_WEIGHTS.tolist()),
        key=lambda pair: float(np.log(softmax(evidence.logits(pair, fitted))[:, 0] + _NOISE).sum()),
    )
    logits = evidence.logits(weights)
    log_odds = np.where(is_judged, logits.max(axis=1) - logits[:, 0], 0)
    rows = np.argsort(-log_odds, kind="stable")[: np.count_nonzero(log_odds >= np.log(_LEAST_ODDS))]
    shares = softmax(logits[rows])
    best = top_columns(shares, min(GUESSES, shares.shape[1]))
    classes = known[np.take_along_axis(evidence.classes[rows], best, axis=1)]
    found = zip(rows.tolist(), classes.tolist(), np.take_along_axis(shares, best, axis=1).tolist(), strict=True)
    return [WrongLabel(row, [pair for pair in zip(*guesses, strict=True) if pair[1]]) for row, *guesses in found]


def _weigh(points: Floats, labels: Indexes, voters: Indexes, own: Indexes) -> _Evidence:
    class_count = int(labels.max()) + 1
    sums = membership(labels[voters], class_count) @ points[voters]
    counts = np.bincount(labels[voters], minlength=class_count)
    # The mean of a few rows is mostly their own noise, which would lower every cosine with a small class.
    alike = max(float((np.square(sums).sum() - len(voters)) / (counts @ (counts - 1))), 0.05)
    found, nearness = without_itself(*nearest(points, points[voters], _NEIGHBOURS + 1), own)
    classes = np.column_stack([labels, labels[voters][found]])
    cosines, log_votes = np.empty((2, *classes.shape), np.float32)
    is_repeat = np.empty(classes.shape, bool)
    for block in blocks(len(points), classes.shape[1] * max(points.shape[1], classes.shape[1])):
        rest, sizes, is_voter = sums[classes[block]], counts[classes[block]], own[block] >= 0
        rest[is_voter, 0] -= points[block][is_voter]
        sizes[is_voter, 0] -= 1
        lengths = np.maximum(np.linalg.norm(rest, axis=2), SMALLEST_NORM)
        stretch = np.sqrt(1 + max(1 / alike - 1, 0) / np.maximum(sizes, _FEWEST_OTHERS))
        cosines[block] = np.einsum("rcw,rw->rc", rest, points[block]) / lengths * stretch
        same = classes[block, :, None] == classes[block, None, :]
        votes = np.einsum("rcn,rn->rc", same[:, :, 1:], softmax(_NEIGHBOUR_SHARPNESS * nearness[block]))
        log_votes[block], is_repeat[block] = np.log(votes + _LEAST_VOTE), np.tril(same, -1).any(axis=2)
    return _Evidence(classes, cosines, log_votes, is_repeat)
