"""The shared runtime: what it must hold, its C, and the model files that it runs."""
