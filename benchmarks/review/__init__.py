"""`./run bench review`: discovering hidden classes, and finding wrong labels."""
