"""What is learned, kept on disk."""
