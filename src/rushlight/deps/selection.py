"""The operators that some models need, as the selected_operators.yaml of PyTorch's selective build."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import yaml


@dataclass
class _Need:
    is_root: bool = False
    has_all_overloads: bool = False
    models: dict[str, None] = field(default_factory=dict)


class Selection:
    """Models merge by union."""

    def __init__(self) -> None:
        self.needs: dict[str, _Need] = {}

    def add(self, model: str, operators: Iterable[str], are_roots: bool = False, all_overloads: bool = False) -> None:
        for operator in operators:
            need = self.needs.setdefault(operator, _Need())
            need.is_root |= are_roots
            need.has_all_overloads |= all_overloads
            need.models[model] = None

    def write(self, path: Path) -> None:
        operators = {
            operator: {
                "is_root_operator": need.is_root,
                "is_used_for_training": False,
                "include_all_overloads": need.has_all_overloads,
                "debug_info": list(need.models),
            }
            for operator, need in sorted(self.needs.items())
        }
        whole = {"include_all_operators": False, "include_all_non_op_selectives": True, "operators": operators}
        path.write_text(yaml.safe_dump(whole, sort_keys=False, allow_unicode=True), encoding="utf-8")
