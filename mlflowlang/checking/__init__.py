"""Names, options and columns to a plan, or to diagnostics."""
