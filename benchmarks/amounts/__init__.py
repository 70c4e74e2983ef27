"""`auto` at every amount of data, from names alone to thousands of labelled rows."""
