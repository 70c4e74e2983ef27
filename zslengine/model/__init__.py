"""A trained model: its core, its class records and the rules that update them, its archive and its export."""
