"""Whole tasks on top of a build: tokenizers, front ends and decoding loops, from a Hugging Face repository."""
