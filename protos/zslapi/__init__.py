"""The wire contract. The generated modules in `zslapi.v1` are public; the helpers beside them are not."""
