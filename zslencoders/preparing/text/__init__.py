"""Prepares a text model. `writing` takes the steps, and the other modules each know one part of a model."""
