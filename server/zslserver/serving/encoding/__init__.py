"""The encoders that are loaded, a classifier's own or a tuned one, and the threads that run them."""
