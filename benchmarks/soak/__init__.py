"""The soak: writes, calls and trainings amid kills and restarts, checked against a model of what was acknowledged."""
