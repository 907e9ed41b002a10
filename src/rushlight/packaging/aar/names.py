"""What a model, its entries and its tensors are called in Java."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from rushlight.errors import Error
from rushlight.packaging.names import camel_case, pascal_case

DEFAULT_PACKAGE = "rushlight.models"

_JAVA_KEYWORDS = """
    abstract assert boolean break byte case catch char class const continue default do double else enum extends false
    final finally float for goto if implements import instanceof int interface long native new null package private
    protected public return short static strictfp super switch synchronized this throw throws transient true try void
    volatile while
""".split()  # noqa: SIM905
_KEYWORDS = {*_JAVA_KEYWORDS, "as", "fun", "in", "is", "object", "typealias", "typeof", "val", "var", "when"}
TAKEN_METHODS = """
    clone close equals finalize getClass hashCode load notify notifyAll reset seed toString use wait weightsAreCopied
""".split()  # noqa: SIM905
# Each class that the templates name, and common ones that a class in the user's package would hide.
TAKEN_CLASSES = """
    Answer Any Array ArrayList Arrays AssetFileDescriptor AssetManager Assets Boolean Buffer BuildConfig Byte ByteBuffer
    ByteOrder CRC32 Call Char CharBuffer Character CharacterCodingException Class Closeable Deprecated Dimension Double
    DoubleBuffer Element Entry Enum Error Exception File FileChannel FileDescriptor FileInputStream
    FileNotFoundException Finish Float FloatBuffer Helper IOException IllegalArgumentException IllegalStateException
    InputStream Int IntBuffer Integer InterruptedException Iterable Iterator Label List Long LongBuffer Manifest Map
    Math Memory Message Native NoSuchElementException Number Object Objects Options OutOfMemoryError Override Piece Port
    R Random ReentrantLock Role RuntimeException Segment Session Set Short ShortBuffer Size StandardCharsets Status
    StatusException String StringBuilder Struct SuppressWarnings System T Tensor Thread Throwable Unit
    UnsupportedOperationException Void Weights
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Names:
    """Those of files hold the package too, so that they differ between any two classes of an app."""

    package: str
    model: str  # the class
    name: str  # the build's

    @classmethod
    def of(cls, name: str, identifier: str | None) -> Self:
        package = DEFAULT_PACKAGE if identifier is None else identifier
        _check_package(package)
        model = pascal_case(name)
        return cls(package, model + "Model" * (model in TAKEN_CLASSES), name)

    @property
    def namespace(self) -> str:
        """Gradle makes a class R in it, so it must not be the app's own or another library's."""
        return f"{self.package}.{self.name}_model"

    @property
    def library(self) -> str:
        """As JNI spells the class in a symbol, where an underscore stands for a dot."""
        return f"{self.package}.{self.model}".replace("_", "_1").replace(".", "_")

    @property
    def asset(self) -> str:
        return f"{self.package}.{self.name}.weights"


def _check_package(package: str) -> None:
    parts = package.split(".")
    if not all(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", each) for each in parts) or len(package) > 100:
        raise Error(
            f"--id {package!r} cannot be a Java package: use up to 100 characters, as in com.example.app. Each part "
            "starts with a letter, and has only ASCII letters, digits and underscores"
        )
    if keyword := next((each for each in parts if each in _JAVA_KEYWORDS), None):
        raise Error(f"--id {package!r} cannot be a Java package, as {keyword!r} is a keyword: write {keyword}_ for it")
    if parts[0] in ("java", "android"):
        raise Error(f"--id {package!r} is one of the system's own packages: use your app's, as in com.example.app")


def member_names(texts: Iterable[str], noun: str, taken: Collection[str] = (), twin: str = "") -> list[str]:
    """Distinct names in camel case, which neither Java nor Kotlin reserves. With `twin` after it, each is free too.

    The noun "input" turns "0" into input0, and "class" into classInput.
    """
    found: list[str] = []
    used = set(taken)
    for text in texts:
        stem = camel_case(text.lower() if text.isupper() else text, noun)
        stem += noun.title() * (stem in _KEYWORDS or stem in taken)
        name, number = stem, 1
        while not used.isdisjoint({name, name + twin}):
            name = f"{stem}{(number := number + 1)}"
        found.append(name)
        used |= {name, name + twin}
    return found
