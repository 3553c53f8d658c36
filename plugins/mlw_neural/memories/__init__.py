"""Hopfield networks and bidirectional memories."""
