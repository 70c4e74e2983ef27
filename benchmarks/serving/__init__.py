"""The server under load, beside a bare gRPC server and two general model servers."""
