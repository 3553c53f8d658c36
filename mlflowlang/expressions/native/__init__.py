"""The back end that turns formulas into machine code, through LLVM."""
