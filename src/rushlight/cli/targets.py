"""`rushlight targets`."""

from rich.table import Column, Table

from rushlight.cli.console import out
from rushlight.toolchain.emulators import emulator_for, obstacle_to_running, runner_of
from rushlight.toolchain.targets import TARGETS, Target, find_target, host_targets


def targets() -> None:
    """List what --target takes, and which of those this machine can run."""
    table = Table(Column("Target", no_wrap=True), "Instructions", "Status here", box=None, pad_edge=False)
    table.add_row("native", find_target("native").machine.isa.name, _status(find_target("native")))
    for name, target in host_targets().items():
        table.add_row(name, name, _status(target))
    for name, target in TARGETS.items():
        table.add_row(name, ", ".join(each.name for each in target.machine.variants), _status(target))
    out.print(table, soft_wrap=False)
    out.print("\nA library with several instruction sets chooses among them when it starts.")
    out.print("Android's code is run as Linux's is. Libraries for macOS and Windows run only on those systems.")


def _status(target: Target) -> str:
    if not (obstacle := obstacle_to_running(target)):
        return f"runs {runner_of(target)}"
    return f"built only: {obstacle}" if emulator_for(target) or target.is_this_machines() else "built only"
