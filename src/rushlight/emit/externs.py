"""The kernel that calls a user's C function, and that function's source."""

import re
from collections.abc import Iterable

import torch

from rushlight.emit.text import C_TYPES, block, indented, literal
from rushlight.errors import Error
from rushlight.plan.steps import Extern


def extern_kernel(name: str, extern: Extern) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", extern.function):
        raise Error(f"{extern.function!r} cannot be the name of a C function")
    fields, shapes, parameters, arguments = [], [], [], []
    for number, tensor in enumerate(extern.tensors):
        dtype, rank, is_output = tensor or (torch.float32, 0, False)
        pointer = f"{'' if is_output else 'const '}{C_TYPES[dtype]} *"
        sizes = [f"size{number}_{axis}" for axis in range(rank)]
        parameters += [pointer, "size_t", "const size_t *"]
        arguments += [f"a->tensor{number}" if tensor else "NULL", str(rank), f"shape{number}" if rank else "NULL"]
        if tensor:
            fields += [f"{pointer}tensor{number};", *(f"size_t {size};" for size in sizes)]
        if rank:
            shapes.append(f"const size_t shape{number}[] = {{{', '.join(f'a->{size}' for size in sizes)}}};")
    for value in extern.numbers:
        dtype = torch.float64 if isinstance(value, float) else torch.int64
        parameters.append(C_TYPES[dtype])
        arguments.append(literal(repr(value), dtype))

    # Declared static first, the user's own definition is private too, and must agree with this signature.
    prototype = f"{'extern' if extern.source is None else 'static'} int {extern.function}({', '.join(parameters)});"
    call = f"return {extern.function}({', '.join(arguments)}) ? RL_BAD_CALL : RL_OK;"
    head = f"RL_FUNCTION int {name}(const {name}_args *a, rl_size begin, rl_size end)"
    lines = [prototype, "", "typedef struct {", *indented(fields), f"}} {name}_args;", ""]
    return "\n".join([*lines, *block(head, ["if (begin == end) return RL_OK;", *shapes, call]), ""])


def extern_sources(externs: Iterable[Extern]) -> list[str]:
    """Each file once, with its own line numbers for the compiler's messages."""
    by_source = {extern.source: extern.function for extern in externs if extern.source is not None}
    return [f'#line 1 "source of {function}"\n{source}\n' for source, function in by_source.items()]
