"""A Program as torch.fx has it."""
