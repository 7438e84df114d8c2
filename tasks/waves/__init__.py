"""Draw a wave, write its lists, close it, and stop."""
