"""What each operator may call, and why.

sources, bitcode ─llvm/→ symbol graph ─search→ operator graph ─→ files, closures, chains
x86-64 libraries ─elf/→  symbol graph ─┘        ↑
a built folder ─built.py────────────────────────┘
"""
