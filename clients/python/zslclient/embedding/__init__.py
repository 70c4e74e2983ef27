"""Gets texts and images encoded: by the server, or here for a classifier of release 0.3.0 that it cannot encode for."""
