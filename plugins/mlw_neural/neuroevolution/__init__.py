"""Networks that evolve."""
