"""The back end that turns formulas into a mixed-integer linear model."""
