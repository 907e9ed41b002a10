"""The kernels' argument structs, which rushlight.h declares so that an application can override those kernels."""

import re
from collections.abc import Iterable

from rushlight.c_source import Headers
from rushlight.plan.signatures import CKernel

_COMMENT = r"/\*(?:(?!\*/).)*\*/"
_ALIGNED = r"(?: __attribute__\(\(aligned\(\d+\)\)\))?"
# With the comment above it.
_TYPEDEF = re.compile(rf"^(?:{_COMMENT}\n)?typedef (struct \{{[^{{}}]*\}}|[\w ]+) (\w+){_ALIGNED};\n", re.M | re.S)


def argument_structs(kernels: Iterable[CKernel]) -> list[str]:
    """The typedefs as the kernels' headers have them, each after those that it uses."""
    headers = {f"{each.name}_args": each.header for each in kernels}
    typedefs = {match[2]: match for match in _TYPEDEF.finditer(Headers().paste("kernels/base.h", *headers.values()))}
    found: dict[str, str] = {}

    def add(name: str) -> None:
        for word in re.findall(r"\w+", re.sub(_COMMENT, "", typedefs[name][1], flags=re.DOTALL)):
            if word in typedefs and word not in found:
                add(word)
        found[name] = typedefs[name][0]

    for name in headers:
        add(name)
    return list(found.values())


def without(typedefs: Iterable[str], source: str) -> str:
    """rushlight.c starts with the header, and C takes no struct twice."""
    for each in typedefs:
        source = source.replace(each, "")
    return source
