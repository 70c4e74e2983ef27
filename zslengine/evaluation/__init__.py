"""Measuring a model, and the choices that rest on held-out classes."""
