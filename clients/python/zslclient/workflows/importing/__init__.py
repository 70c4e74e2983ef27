"""Imports files into a classifier. `pipeline` runs the steps: assemble a data set, check it whole, and send it."""
