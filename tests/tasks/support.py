"""Runs a built task from C and from Node."""

import json

from checks import require
from product.support import output_of

WARNINGS = ["-std=c11", "-Wall", "-Wextra", "-Werror"]


def in_c(folder, *arguments, source="example.c", name="model"):
    output_of("cc", *WARNINGS, "-I.", source, f"lib{name}.a", "-o", "program", folder=folder)
    return output_of("./program", *map(str, arguments), folder=folder)


def in_node(folder, expression, **values):
    """The expression can use `model`, each of the values, and `thrown(function)`, which gives an error's message."""
    (folder / "values.json").write_text(json.dumps(values))
    (folder / "use.mjs").write_text(f"""
        import {{ readFileSync }} from "node:fs";
        import {{ load }} from "./model.mjs";
        const model = await load(), {{ {", ".join(values)} }} = JSON.parse(readFileSync("values.json"));
        const thrown = (call) => {{ try {{ call(); }} catch (error) {{ return error.message; }} }};
        console.log(JSON.stringify({expression}, (_, each) => (ArrayBuffer.isView(each) ? [...each] : each)));
    """)
    return json.loads(output_of(require("node"), "use.mjs", folder=folder))
