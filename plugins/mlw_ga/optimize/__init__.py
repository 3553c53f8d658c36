"""The `optimize` block and its methods."""
