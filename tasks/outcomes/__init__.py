"""Pull, read, validate and record outcome files."""
