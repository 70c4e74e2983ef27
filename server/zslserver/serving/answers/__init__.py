"""What a call adds to a version's scores: corrections, rejection, its own labels, and company for a single row."""
