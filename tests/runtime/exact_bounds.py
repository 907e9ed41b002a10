"""Makes a runtime hold each step to its own buffers, and not just to the workspace or the file around them.

A kernel's check that overstates its reach refuses a good model, but only if that buffer happens to come last. Here all
of them do. The buffer's start and size travel in the high bits of an argument's place.
"""

from rushlight import c_source
from rushlight.ir.sizes import upper_bound
from rushlight.plan.views import View
from rushlight.runtime.emit.numbering import PLACES
from rushlight.runtime.emit.statements import EntryWriter

_BITS = 29
_FIND = "RL_FUNCTION void rl_find_region(rl_machine *m, rl_region *r, int64_t place, int64_t offset) {"
_FIND_EXACTLY = f"""{_FIND}
    if (place >> 62) {{
        int64_t start = place >> 4 & ((1 << {_BITS}) - 1);
        rl_find_region(m, r, place & 15, offset);
        r->start += start, r->offset -= start, r->bytes = place >> {4 + _BITS} & ((1 << {_BITS}) - 1);
        return;
    }}"""
_ADDRESS = "(r->start + (uint64_t)value)"


def patch_runtime(monkeypatch):
    read = c_source.read
    assert _FIND in read("runtime/c/machine.h")
    assert _ADDRESS in read("runtime/c/statements.h")

    def exact(path):
        return read(path).replace(_FIND, _FIND_EXACTLY).replace(_ADDRESS, "(r->start + r->offset)")

    monkeypatch.setattr(c_source, "read", exact)


def patch_packing(monkeypatch):
    argument = EntryWriter.argument

    def bounded(self, word):
        place, offset = argument(self, word)
        if isinstance(word, View) and place < PLACES["in_tensor"]:
            start, size = self.slots.places[word.buffer][1], upper_bound(word.buffer.count) * word.buffer.dtype.itemsize
            place |= 1 << 62 | size << (4 + _BITS) | start << 4 if start + size < 1 << _BITS else 0
        return place, offset

    monkeypatch.setattr(EntryWriter, "argument", bounded)
