"""An optimized float program to a quantized one. It runs after the other passes, on the groups that they made."""
