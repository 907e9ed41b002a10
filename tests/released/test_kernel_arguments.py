"""Model files hold a kernel's name and its arguments in order, so a kernel that changes must take a new name."""

from pathlib import Path
from zlib import crc32

from rushlight.kernels.registry import KERNELS


def test_no_kernel_has_gone_or_changed_its_arguments():
    _, *lines = Path(__file__).with_name("kernel_arguments.txt").read_text().splitlines()
    names = {
        name: " ".join(each.name for each in kernel.fields) for name, kernel in KERNELS.items() if not kernel.has_parts
    }
    assert {name: f"{crc32(text.encode()):08x}" for name, text in names.items()} == dict(map(str.split, lines))
