"""Tasks of several steps, which join files, encoders and calls. They print nothing."""
