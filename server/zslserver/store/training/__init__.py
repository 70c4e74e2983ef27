"""Training jobs, their queue, and the workers that take them."""
