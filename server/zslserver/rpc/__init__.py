"""The gRPC servicers: convert, call, and convert back."""
