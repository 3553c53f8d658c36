"""Independent work on other processes. Imported only by a run that asks for workers."""
