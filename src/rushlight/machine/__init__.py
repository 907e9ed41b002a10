"""What the planner knows of a processor."""
