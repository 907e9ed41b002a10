"""Builds for Android to one .aar."""

import tempfile
from pathlib import Path

from rushlight.packaging.aar.java_class import java_source
from rushlight.packaging.aar.javac import compiled_classes, find_javac
from rushlight.packaging.aar.jni_library import ABIS, link_jni_library
from rushlight.packaging.aar.names import Names
from rushlight.packaging.aar.templates import fill
from rushlight.packaging.archives import write_zip
from rushlight.packaging.builds import Contents
from rushlight.toolchain.systems import ANDROID


def write_aar(contents: Contents, folder: Path) -> Path:
    javac, names = find_javac(), Names.of(contents.name, contents.identifier)
    contents.require_platforms([ANDROID.name], "an aar", "android-arm64, android-armv7 or android-x86_64")
    with tempfile.TemporaryDirectory(prefix="rushlight-") as temporary:
        scratch = Path(temporary)
        classes = compiled_classes(javac, names.model, java_source(contents, names), scratch / "java")
        members: dict[str, bytes | Path] = {
            "AndroidManifest.xml": fill("AndroidManifest.xml", namespace=names.namespace).encode(),
            "classes.jar": write_zip(scratch / "classes.jar", classes),
            "R.txt": b"",
            "proguard.txt": fill("proguard.txt", package=names.package, model=names.model).encode(),
        }
        for abi, build in sorted({ABIS[each.target.architecture]: each for each in contents.builds}.items()):
            library = link_jni_library(build, names, scratch / abi)
            members[f"jni/{abi}/{library.name}"] = library
        if contents.weights:
            members[f"assets/{names.asset}"] = contents.weights
        return write_zip(folder / f"{contents.name}-{contents.version}.aar", members)
