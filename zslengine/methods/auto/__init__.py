"""The parts of `auto`, which `bases/auto.py` puts together. Each chooses on held-out seen classes."""
