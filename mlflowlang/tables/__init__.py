"""Reading, typing and encoding columns."""
