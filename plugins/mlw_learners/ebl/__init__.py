"""Explanation-based learning."""
