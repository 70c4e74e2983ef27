"""Where HarS and LSA help: over several splits, with less to go on, and with an oracle's choice of epoch."""
