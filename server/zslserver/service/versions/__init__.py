"""Listing, measuring and exporting versions, and choosing which one is live."""
