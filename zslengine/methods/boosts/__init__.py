"""Boosts, one a file. Each has `train(settings, inner, task, monitor)`, where `inner` trains what it wraps."""
