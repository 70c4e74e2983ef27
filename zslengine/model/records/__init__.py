"""Class encoders: each turns a prototype into a record, with NumPy alone."""
