"""Retrieve, reuse, revise and retain."""
