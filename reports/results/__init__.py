"""What the operations return."""
