"""Base methods. Each module is named after its method, and has `train(settings, task, monitor)`."""

from importlib import import_module

from zslengine.methods.settings import Settings
from zslengine.methods.task import Fit, Task
from zslengine.monitor import Monitor


def train_base(name: str, settings: Settings, task: Task, monitor: Monitor) -> Fit:
    """A method is imported only when it trains, because most need torch."""
    return import_module(f"{__name__}.{name.replace('-', '_')}").train(settings, task, monitor)
