"""Compiled code against eager PyTorch, over PyTorch's own database of operators and their sample inputs."""
