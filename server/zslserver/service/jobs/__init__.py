"""Submitting training jobs, following them, and publishing their models."""
