"""Texts, images and descriptions to vectors, for `ZeroShotClassifier`. Importing this needs no encoder's extra."""
