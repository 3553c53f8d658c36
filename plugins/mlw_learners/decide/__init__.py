"""Decisions from probabilities."""
