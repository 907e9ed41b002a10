"""How each operator is compiled, one family to a file. Importing a family fills in the registry."""

from rushlight.ops import (  # noqa: F401
    arithmetic,
    attention,
    convolution,
    creation,
    functions,
    indexing,
    joining,
    matmul,
    normalization,
    pooling,
    reductions,
    views,
)
