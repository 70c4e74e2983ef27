"""What the generative bases share. Every module here imports torch."""
