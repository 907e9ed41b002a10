"""Who needs each byte of a built folder.

libNAME.a ─pieces.py→ functions and constants ─┐
manifest  ─needs.py→  who needs which ─────────┴─code.py, accounts.py→ charges ─→ totals, differences, budgets
"""
