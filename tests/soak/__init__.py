"""A long run of one node under traffic and faults. See scripts/soak."""
