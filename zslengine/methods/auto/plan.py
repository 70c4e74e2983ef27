"""What `auto` can afford. It goes by the data's size and the device, never by the clock, so that a seed repeats."""

from dataclasses import dataclass

from zslengine.data import TrainingData
from zslengine.evaluation.folds import MOST_CLASSES, MOST_ROWS, MOST_VALIDATION_ROWS
from zslengine.methods.auto.logistic import STEPS
from zslengine.methods.settings import AutoSettings

FOLDS = 4
_DEFAULT_BUDGET = AutoSettings.model_fields["budget"].default
# Costs are in seconds of two ordinary cores.
_OPERATIONS_A_SECOND = 6e10
_FITS_A_ROUND = 40
_NETWORK_SECONDS = {"dem": 2.5, "f-clswgan": 25.0, "tf-vaegan": 40.0}
# Estimates, never timed on a GPU. Networks this small wait on launches, so each operation is priced at 10 microseconds.
_GPU_NETWORK_SECONDS = {"dem": 1.0, "f-clswgan": 15.0, "tf-vaegan": 15.0}
_GPU_BUDGETS = 4  # only networks use a GPU, so there they get this many budgets of their own
_ROWS_WORTH_A_NETWORK = 2000
_HELD_OUT_CLASSES_WANTED = 120
_LOGISTIC_SHARE = 0.4
_LOGISTIC_FITS = 5  # over all folds, counted as fits to all the rows
_LOGISTIC_OPERATIONS = 4 * STEPS  # of one fit, for each row, feature and class
_FEWEST_LOGISTIC_ROWS = 10


@dataclass(frozen=True)
class Plan:
    folds: int
    rounds: int
    tries_roots: bool  # whether to try the features' square roots as well as the features
    networks: tuple[str, ...]
    beyond_budget: tuple[str, ...]
    row_folds: int
    logistic_rows: int  # of each class; with none, logistic regression is beyond the budget


def plan(data: TrainingData, budget: float, device: str = "cpu") -> Plan:
    return plan_for(len(data.features), data.features.shape[1], int(data.seen.sum()), data.shared_space, budget, device)


def plan_for(row_count: int, width: int, seen_count: int, shared_space: bool, budget: float, device: str) -> Plan:
    """Start with one fold and one round of search, and add whatever still fits, the most useful first."""
    classes = min(seen_count, MOST_CLASSES)

    def statistics(rows: int) -> float:
        return (rows * width**2 + 10 * width**3) / _OPERATIONS_A_SECOND

    one_fit = classes * width * (3 * width + 6 * classes + min(row_count / FOLDS, MOST_VALIDATION_ROWS) / 2)
    fold_statistics, fold_round = statistics(min(row_count, MOST_ROWS)), _FITS_A_ROUND * one_fit / _OPERATIONS_A_SECOND

    def cost(folds: int, rounds: int, tries_roots: bool) -> float:
        return statistics(row_count) + folds * (1 + tries_roots) * (fold_statistics + rounds * fold_round)

    roots = not shared_space  # in a shared space, square roots would take rows out of the prototypes' space
    steps = [(1, 1, False), (2, 1, False), (FOLDS, 1, False), (FOLDS, 1, roots), (FOLDS, 2, roots)]
    # With few classes, one pass of the folds is mostly chance, so further passes split them anew.
    steps += [(FOLDS * passes, 2, roots) for passes in (2, 3) if (passes - 1) * classes < _HELD_OUT_CLASSES_WANTED]
    chosen = [steps[0], *(step for step in steps if cost(*step) <= budget)][-1]

    left, prices = budget - cost(*chosen), _NETWORK_SECONDS
    if device != "cpu":
        left, prices = _GPU_BUDGETS * budget, _GPU_NETWORK_SECONDS
    networks, beyond = list[str](), list[str]()
    for name, seconds in prices.items():
        left -= chosen[0] * (seconds + 2 * fold_statistics) + seconds + 2 * statistics(row_count)
        wanted = row_count >= _ROWS_WORTH_A_NETWORK or budget > _DEFAULT_BUDGET
        (networks if wanted and left >= 0 else beyond).append(name)

    # Logistic regression has an allowance of its own, so that seen classes take nothing from the unseen.
    allowance = _LOGISTIC_SHARE * budget
    row_folds = max(int(allowance / 2 / fold_statistics), 1)
    one_row_a_class = _LOGISTIC_FITS * _LOGISTIC_OPERATIONS * width * max(seen_count, 1) ** 2 / _OPERATIONS_A_SECOND
    logistic_rows = int(allowance / one_row_a_class)
    is_worth_it = logistic_rows >= min(_FEWEST_LOGISTIC_ROWS, row_count / max(seen_count, 1))
    return Plan(*chosen, tuple(networks), tuple(beyond), row_folds, logistic_rows * is_worth_it)
