"""The operators that some models need, as the selected_operators.yaml of PyTorch's selective build."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import yaml

from rushlight.runtime.selection.names import SCALAR_TYPES, name_of


@dataclass
class _Entry:
    is_root: bool = False
    has_all_overloads: bool = False
    models: dict[str, None] = field(default_factory=dict)


class Listing:
    """Models merge by union."""

    def __init__(self) -> None:
        self.entries: dict[str, _Entry] = defaultdict(_Entry)
        self._dtypes: dict[str, set[torch.dtype]] = defaultdict(set)

    @property
    def roots(self) -> list[str]:
        return sorted(name for name, entry in self.entries.items() if entry.is_root)

    def add(self, model: str, operators: Iterable[str], are_roots: bool = False, all_overloads: bool = False) -> None:
        for operator in operators:
            entry = self.entries[operator]
            entry.is_root |= are_roots
            entry.has_all_overloads |= all_overloads
            entry.models[model] = None

    def add_dtypes(self, operator: str, dtypes: Iterable[torch.dtype]) -> None:
        self._dtypes[name_of(operator)].update(dtypes)

    def write(self, path: Path, is_flat: bool = False) -> None:
        """In ASCII, since torchgen reads it in the locale's encoding."""
        document = sorted(self.entries) if is_flat else self._for_pytorch()
        path.write_text(yaml.safe_dump(document, sort_keys=False), encoding="ascii")

    def _for_pytorch(self) -> dict[str, Any]:
        """PyTorch's build looks up dtypes by kernel and not by operator, so it is told to keep them all."""
        operators = {
            operator: {
                "is_root_operator": entry.is_root,
                "is_used_for_training": False,
                "include_all_overloads": entry.has_all_overloads,
                "debug_info": list(entry.models),
            }
            for operator, entry in sorted(self.entries.items())
        }
        return {
            "include_all_operators": False,
            "include_all_non_op_selectives": True,
            "operators": operators,
            "kernel_metadata": {
                operator: sorted(SCALAR_TYPES[each] for each in dtypes)
                for operator, dtypes in sorted(self._dtypes.items())
            },
        }
