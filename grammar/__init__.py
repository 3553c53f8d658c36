"""The grammar of the `.mlw` language, shipped as package data."""
