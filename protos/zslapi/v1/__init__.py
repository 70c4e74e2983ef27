"""Generated stubs of the package zsl.v1."""
