"""`rushlight size`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from rushlight.cli.console import err, out
from rushlight.cli.outputs import replacing
from rushlight.errors import Error
from rushlight.loader.folder import read_manifest

_MAX_HELP = (
    "Fail above this size of the code or the model file, as in 20KB (1 KB is 1,000). PART may be weights, workspace "
    "or state."
)


def size(
    path: Annotated[Path, Argument(metavar="DIR|FILE", help="A folder that build or runtime wrote, or a model file.")],
    model: Annotated[Path | None, Option(metavar="FILE", help="A model file, to count with the runtime.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every row, as JSON.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a treemap, as one page.")] = None,
    diff: Annotated[Path | None, Option(metavar="OLD", help="Show what has changed since this other build.")] = None,
    limits: Annotated[list[str] | None, Option("--max", metavar="[PART=]SIZE", help=_MAX_HELP)] = None,
) -> None:
    """Charge every byte of code, weights and workspace to a kernel, operator and module."""
    from rushlight.page.treemap import treemap_page
    from rushlight.report.size.accounts import accounts_of
    from rushlight.report.size.budget import check_budgets, parse_budget
    from rushlight.report.size.tables import change_tables, size_tables

    budgets = [parse_budget(limit, "weights" if path.is_file() else "code") for limit in limits or ()]
    accounts, old = accounts_of(path, model), accounts_of(diff) if diff else {}
    described = {name: account.description(old.get(name)) for name, account in accounts.items()}
    if html:
        _write_page(html, treemap_page(described, path.resolve().name), [*filter(None, (path, model, diff))])
    if as_json:
        echo(json.dumps(described, indent=1))
    else:
        out.print(change_tables(accounts, old) if old else size_tables(accounts))
    check_budgets(budgets, accounts)


def _write_page(path: Path, page: str, measured: list[Path]) -> None:
    built = [each / file for each in measured if each.is_dir() for file in read_manifest(each)["files"]]
    if path.resolve() in map(Path.resolve, (*measured, *built)):
        raise Error(f"{path} is a file of the build: write the page elsewhere")
    with replacing(path) as staged:
        staged.write_bytes(page.encode())
    err.print(f"Wrote {path}")
