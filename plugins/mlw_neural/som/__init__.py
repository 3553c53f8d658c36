"""Kohonen maps."""
