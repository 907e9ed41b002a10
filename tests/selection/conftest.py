from product.conftest import cli

__all__ = ["cli"]
