"""Programs that maintain the repository. None of them is shipped."""
