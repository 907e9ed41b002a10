"""Rewrites of a Program, one to a file. `order.py` lists them."""
