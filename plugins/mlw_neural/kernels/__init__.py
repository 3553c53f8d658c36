"""The loops that NumPy cannot express. Importing any of these modules loads Numba."""
