"""Verdicts on disk, so that a run can stop and go on."""

import hashlib
import json
from pathlib import Path

import torch

import rushlight
from conformance.verdicts import Verdict


def _fingerprint() -> str:
    digest = hashlib.sha256(torch.__version__.encode())
    for folder in (Path(rushlight.__file__).parent, Path(__file__).parent):
        for path in sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".h", ".c")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Records:
    """One line a verdict, of which an entry's last one counts. `current` names those reached by the present code."""

    code = _fingerprint()

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        latest = {record["entry"]: record for record in map(json.loads, lines)}
        self.verdicts = {entry: Verdict(*record["verdict"]) for entry, record in latest.items()}
        self.current = {entry for entry, record in latest.items() if record["code"] == self.code}

    def add(self, entry: str, verdict: Verdict) -> None:
        self.verdicts[entry] = verdict
        self.current.add(entry)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            print(json.dumps({"entry": entry, "verdict": verdict, "code": self.code}), file=file)
