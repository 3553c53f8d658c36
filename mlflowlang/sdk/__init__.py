"""The contracts between the engine and its plugins. Import them from `mlflowlang`."""
