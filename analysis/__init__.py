"""From anyone's log or panel to a result."""
