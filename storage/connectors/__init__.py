"""Where outcomes come from and where lists go."""
