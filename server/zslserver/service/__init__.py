"""What the product does, by noun. An operation takes and returns plain typed values, and owns its transactions."""
