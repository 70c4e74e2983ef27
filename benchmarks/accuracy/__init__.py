"""The papers' tables, for any data sets. Each run's figures are kept, so a second call carries on from the first."""
