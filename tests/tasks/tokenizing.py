"""A library that is a tokenizer alone."""

from functools import cache

import torch

import rushlight
from rushlight.driver.compile import compile_program
from rushlight.emit.interface import interface_of
from rushlight.loader.library import Library
from rushlight.passes.order import optimize
from rushlight.tasks.sources import Sources
from rushlight.tasks.text import add_tokenizer
from rushlight.toolchain.targets import find_target


@cache
def _idle_entry():
    program = rushlight.trace(torch.neg, torch.ones(1))
    return interface_of(program, "model"), optimize(program)[0]


def tokenizer_library(tokenizer, folder, target="native"):
    """Its own memory serves eight bytes of text, so nearly every call lends it more."""
    sources = Sources("tokenizer", {"task": "none"})
    add_tokenizer(sources, tokenizer, tokens=1, is_compact=True)
    return Library(folder, compile_program([_idle_entry()], find_target(target), folder, sources.extension()))
