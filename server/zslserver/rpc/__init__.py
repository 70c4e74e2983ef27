"""The gRPC servicers. Each RPC declares who may call it, converts its request, and makes one call of the service."""
