"""The Gaussian model that `gaussian` and `auto` share: its fit, the search for its settings, and EM on a pool."""
