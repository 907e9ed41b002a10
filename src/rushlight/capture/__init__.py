"""PyTorch to scoped trace."""
