"""Plan to C."""
