"""What a model holds and changes: its weights, buffers and Python attributes."""
