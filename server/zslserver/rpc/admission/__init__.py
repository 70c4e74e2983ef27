"""What every call passes on its way to a servicer: the check of its key, and a place among the calls of its kind."""
