"""What the GANs share: one generator, one critic and one iteration."""
