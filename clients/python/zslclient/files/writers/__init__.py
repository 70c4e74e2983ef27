"""One module for each kind of file that the client writes."""
