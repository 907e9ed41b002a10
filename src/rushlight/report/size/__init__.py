"""Who needs each byte of a built folder or a model file.

libNAME.a  ─pieces.py→ functions and constants ─┐
manifest   ─claims.py→ who needs which ─────────┴─code.py, accounts.py→ charges ─→ totals, differences, budgets
model file ─packed_steps.py→ its steps ───────────packed.py───────────→ charges
"""
