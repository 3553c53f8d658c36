"""Runs a plan: seeds, workers, the cache and the output folder."""
