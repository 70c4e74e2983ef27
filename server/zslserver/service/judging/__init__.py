"""Judging a model on stored samples that it has not learned from: against another, and for routing."""
