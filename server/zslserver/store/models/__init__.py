"""Trained models with their class records, and the versions that serve them."""
