"""Runs the JDK's compiler."""

import os
import shutil
import subprocess
from pathlib import Path

from rushlight.errors import Error
from rushlight.packaging.aar.templates import FOLDER

_ADVICE = (
    "install JDK 11 or later, or use the one in Android Studio, and put its javac on the PATH or set JAVA_HOME to it"
)
# The stubs stand in for the Android SDK. With -parameters, an editor shows the names of a method's inputs.
_FLAGS = "--release 8 -encoding UTF-8 -parameters -proc:none -implicit:none -nowarn -J-XX:TieredStopAtLevel=1"


def find_javac() -> str:
    """JAVA_HOME comes first, as it does for Gradle."""
    home = os.environ.get("JAVA_HOME")
    if found := (home and shutil.which("javac", path=Path(home, "bin"))) or shutil.which("javac"):
        return found
    raise Error(f"an aar needs a JDK to compile its class, and there is none: {_ADVICE}")


def compiled_classes(javac: str, model: str, source: str, folder: Path) -> dict[str, Path]:
    """The files of the class `model` and of those inside it, by their names in a jar."""
    (classes := folder / "classes").mkdir(parents=True)
    shutil.copytree(FOLDER / "stubs", folder / "stubs" / "android" / "content" / "res", copy_function=shutil.copyfile)
    (folder / f"{model}.java").write_text(source, encoding="utf-8")
    paths = ["-classpath", classes.name, "-sourcepath", "stubs", "-d", classes.name, f"{model}.java"]
    command = [str(Path(javac).absolute()), *_FLAGS.split(), *paths]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Error(f"{javac} failed. If it is no part of a recent JDK, {_ADVICE}.\n{result.stderr.strip()}")
    return dict(sorted((each.relative_to(classes).as_posix(), each) for each in classes.rglob("*.class")))
