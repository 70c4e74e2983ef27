"""The methods of `Client`, by subject. A new RPC gets a method here, and a line in `AsyncClient`."""
