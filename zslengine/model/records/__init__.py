"""Record builders. Each turns a class's prototype into its record, with NumPy alone."""
