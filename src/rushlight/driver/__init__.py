"""The whole way through, from a model to a checked folder."""
