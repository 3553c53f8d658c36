"""Users' text, as it must be written to stay text in an export."""

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def dot_label(text: str) -> str:
    """In quotes for Graphviz, which reads escapes, and also HTML entities, in a label."""
    return '"' + "".join(c if c.isprintable() else " " for c in text.translate(_DOT_ESCAPES)) + '"'
