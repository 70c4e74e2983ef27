"""Listing classes, and adding, changing, merging and removing them."""
