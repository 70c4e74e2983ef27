"""Samples: how a batch is written, how samples are edited, and how they are read as they stood at a revision."""
