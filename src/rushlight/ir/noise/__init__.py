"""Random operators, as functions of a seed and of the number of draws so far."""
