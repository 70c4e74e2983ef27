"""The default method: its accuracy and calibration, and what pools, examples and suggested rows add."""
