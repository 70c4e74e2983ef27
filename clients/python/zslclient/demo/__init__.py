"""The built-in example, and the demo that runs on it."""
