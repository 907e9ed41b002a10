"""Turns a tokenizer of the `tokenizers` library into tables for the C in c/text/."""
