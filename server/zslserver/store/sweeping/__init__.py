"""Removes what nothing needs any more, and gives its room back."""
