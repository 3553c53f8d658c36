"""The layout of the trie of itemsets."""

ITEM, PARENT, COUNT, SIZE, FIRST, STOP = range(6)
"""The columns of the trie's nodes. Children are those from `FIRST` up to `STOP`."""
FULL = -1
"""What a kernel returns when its output has no more room."""
LARGEST = 62
"""The most items in an itemset. Its subsets are frequent too, so none this large is reached."""
