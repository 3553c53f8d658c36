"""Times mlflowlang beside its peers. Run `python -m benchmarks`; see docs/speed.md."""
