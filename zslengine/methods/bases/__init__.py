"""Base methods, one a file. Each has `train(settings, task, monitor)`, which returns a `Fit`."""
