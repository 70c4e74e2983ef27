"""The HTTP port. Like `rpc`, it only converts: a request in, one call of the service, a reply out."""
