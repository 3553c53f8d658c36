"""Analyses and rewritings of terms, one to a module."""
