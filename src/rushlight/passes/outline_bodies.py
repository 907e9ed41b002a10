"""Makes the body of each branch and loop a global function, so that later passes see one flat function at a time."""

from dataclasses import replace

from rushlight.ir.nodes import CONTROL_FLOW, ENTRY, Call, Constant, Function, Global, Operand, Var, values_in
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.walk import free_vars


def outline_bodies(program: Program) -> Program:
    functions = {ENTRY: program.entry}

    def outlined(function: Function) -> Function:
        rewriter = Rewriter()
        for call in function.body:
            new = rewriter.copy(call)
            rewriter.replacements[call] = rewriter.append(outline(new) if call.callee in CONTROL_FLOW else new)
        return function.with_body(rewriter.body, rewriter.rewritten(function.result))

    def outline(call: Call) -> Call:
        """Constants move into the bodies, where they can be folded and packed. Free variables become arguments."""
        *operands, args = call.args
        given = list(values_in(args))
        free = dict.fromkeys(value for each in operands if isinstance(each, Function) for value in free_vars(each))
        passed = [*dict.fromkeys(each for each in (*given, *free) if not isinstance(each, Constant))]

        def closed(body: Function) -> Global:
            own = len(body.params) - len(given)
            params: dict[object, Operand] = {value: Var(value.type, value.name) for value in passed}
            replacements = {value: params[value] for value in free}
            replacements |= {old: params.get(arg, arg) for old, arg in zip(body.params[own:], given, strict=True)}
            new_params = (*body.params[:own], *(each for each in params.values() if isinstance(each, Var)))
            function = outlined(
                Rewriter(replacements=replacements).function(Function(new_params, body.body, body.result))
            )
            functions[name := f"body{len(functions)}"] = function
            return Global(function.type, name)

        return replace(
            call, args=(*(closed(each) if isinstance(each, Function) else each for each in operands), tuple(passed))
        )

    functions[ENTRY] = outlined(program.entry)
    return replace(program, functions=functions)
