"""Ways to train a model. A new method is a module in `bases` or `boosts`, its `settings`, and a line in `catalogue`."""
