"""From files to a classifier: what they hold is put together, checked whole, and only then sent."""
