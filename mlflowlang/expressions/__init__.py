"""The one evaluator, which turns a formula into NumPy operations over a leading batch axis."""
