"""The changes to an order that the mutation kernel knows."""

SWAP, INVERT, INSERT = range(3)
