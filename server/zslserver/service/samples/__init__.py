"""Uploading, listing and relabelling samples, and what a model makes of them."""
