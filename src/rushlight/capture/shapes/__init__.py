"""Keeps sizes dynamic through export, and checks what it assumed of them."""
