"""What each operator may call, and why.

sources, bitcode ─llvm/→ ┐
x86-64 libraries ─elf/→  ├ symbol graph ─search→ operator graph ─→ files, closure, chains
a built folder ─built.py→┘
"""
