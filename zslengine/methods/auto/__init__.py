"""The default method, which chooses everything on held-out seen classes. `training` puts its parts together."""
