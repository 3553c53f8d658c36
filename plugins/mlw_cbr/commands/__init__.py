"""`mlw ask` and `mlw cases`. They import the engine only when they run."""
