"""Which encoders a classifier has, having them prepared, and encoding with them."""
