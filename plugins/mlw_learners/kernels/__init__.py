"""The compiled loops. Each module loads Numba, so it is imported only where it is called."""
