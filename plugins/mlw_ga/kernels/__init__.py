"""The loops that NumPy cannot express. Importing one of these modules loads Numba."""
