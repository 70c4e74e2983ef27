"""What the bases that train a network share."""
