"""The fixed parts of an aar."""

import json
import re
from collections.abc import Collection
from pathlib import Path

FOLDER = Path(__file__).parent
_SECTION = re.compile(r"^ *// if (\w+)\n(.*?)^ *// end\n", re.MULTILINE | re.DOTALL)


def fill(template: str, conditions: Collection[str] = (), /, **values: object) -> str:
    """A place is marked as @name@. The lines between "// if NAME" and "// end" stay if NAME is a condition."""
    text = (FOLDER / template).read_text(encoding="utf-8")
    text = _SECTION.sub(lambda section: section[2] * (section[1] in conditions), text)
    return re.sub("@([a-z_]+)@", lambda place: str(values[place[1]]), text)


def string(text: str) -> str:
    """As a Java literal. Each of JSON's escapes means the same there."""
    return json.dumps(text)
