"""`serve --processes N`: a supervisor owns the ports, and hands each new connection to one of N serving processes.

SO_REUSEPORT would be less code. But it lets any program of the same user onto the port, as gRPC servers do by default,
and it spreads connections by chance, so that a few lasting ones can all land on one process.
"""
