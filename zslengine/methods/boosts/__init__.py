"""Boosts. Each module is named after its boost. Its `train(settings, inner, task, monitor)` wraps `inner`."""
