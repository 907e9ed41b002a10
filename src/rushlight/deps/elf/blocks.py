"""Cuts a function into basic blocks, and orders those that matter so that one pass over them is enough."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from iced_x86 import Decoder, FlowControl, Instruction, OpKind

from rushlight.deps.elf.image import Image
from rushlight.deps.search import Search, reversed_edges

# What follows a call to one of these belongs to another path.
_NEVER_RETURNS = re.compile(r"__throw_|__cxa_(re)?throw|_Unwind_Resume|stack_chk_fail|torch\w+Fail|terminate|^abort$")
_CALLS = (FlowControl.CALL, FlowControl.INDIRECT_CALL)
_LEAVES = (*_CALLS, FlowControl.UNCONDITIONAL_BRANCH, FlowControl.INDIRECT_BRANCH)
UNKNOWN = -2  # the callee of a call through a register


@dataclass
class Block:
    address: int
    instructions: list[Instruction] = field(default_factory=list)  # but for the call or jump that ends it
    callee: int | None = None
    through: int | None = None  # the register that holds the callee
    successors: list[int] = field(default_factory=list)


def blocks_before(image: Image, function: int, matters: Callable[[Block], bool]) -> list[Block]:
    """The blocks that lead to one that matters. Each comes after its predecessors, loops aside."""
    blocks = _blocks(image, function)
    edges = {address: block.successors for address, block in blocks.items()}
    unseen = Search(reversed_edges(edges).get, (block.address for block in filter(matters, blocks.values()))).reached
    finished: list[Block] = []
    # Exception handlers and the cases of a switch are the target of no jump, so each is a start of its own.
    for start in blocks:
        stack = [(start, False)]
        while stack:
            address, is_finished = stack.pop()
            if is_finished:
                finished.append(blocks[address])
            elif address in unseen:
                unseen.remove(address)
                stack += [(address, True), *((successor, False) for successor in edges[address])]
    return finished[::-1]


def _blocks(image: Image, function: int) -> dict[int, Block]:
    start, end = image.starts[function], image.ends[function]
    instructions = list(Decoder(64, image.body(function), ip=start))
    targets = {each.near_branch_target for each in instructions}
    blocks = {start: (block := Block(start))}
    for instruction in instructions:
        flow, following = instruction.flow_control, instruction.next_ip
        if flow == FlowControl.NEXT:
            block.instructions.append(instruction)
            if following not in targets:
                continue
            goes_on = True
        elif flow not in _CALLS and start <= instruction.near_branch_target < end:
            block.successors.append(instruction.near_branch_target)
            goes_on = flow == FlowControl.CONDITIONAL_BRANCH
        elif flow in _LEAVES:
            callee = image.symbol_at(image.destination(instruction.near_branch_target or _slot(instruction)))
            block.callee = UNKNOWN if callee is None else callee
            block.through = instruction.op0_register if instruction.op0_kind == OpKind.REGISTER else None
            goes_on = flow in _CALLS and (callee is None or not _NEVER_RETURNS.search(image.names[callee][:40]))
        else:
            goes_on = flow == FlowControl.CONDITIONAL_BRANCH
        if goes_on:
            block.successors.append(following)
        blocks[following] = block = Block(following)
    return blocks


def _slot(call: Instruction) -> int:
    """With -fno-plt, a call reads its target from the GOT."""
    return call.ip_rel_memory_address if call.is_ip_rel_memory_operand else -1
