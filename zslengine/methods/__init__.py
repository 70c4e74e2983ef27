"""Ways to train a model. `catalogue` lists them; a new one is a file in `bases` or `boosts`."""
