"""Puts aars together as Gradle would, and runs a program on them on this machine's JVM."""

import json
import os
import platform
import zipfile
from collections import defaultdict
from pathlib import Path

import torch
from checks import require
from product.support import output_of

from rushlight.packaging.package import package

SOURCES = Path(__file__).with_name("android")
TARGET, ABI = {"x86_64": ("android-x86_64", "x86_64")}.get(platform.machine(), ("android-arm64", "arm64-v8a"))
QUICK = "-XX:TieredStopAtLevel=1"


def wave(*shape):
    return ((torch.arange(torch.Size(shape).numel()) * 37 % 101 - 50) / 64).view(shape)


def aar_of(*folders, identifier=None):
    require("javac")
    return package(folders, "aar", folders[0].parent, "1.0.0", identifier)


class App:
    def __init__(self, folder, *aars):
        self.folder, self.jars = folder, [f"{each.stem}.jar" for each in aars]
        for aar, jar in zip(aars, self.jars, strict=True):
            with zipfile.ZipFile(aar) as archive:
                own = [each for each in archive.namelist() if each.startswith(("jni/", "assets/"))]
                assert not any((folder / each).exists() for each in own)
                archive.extractall(folder, own)
                (folder / jar).write_bytes(archive.read("classes.jar"))

    def compile(self, *programs):
        """The fakes of Android's classes are then moved apart, so that a program can run without them."""
        sources = [*(SOURCES / f"{each}.java" for each in (*programs, "Report")), *SOURCES.glob("fakes/*.java")]
        output_of("javac", f"-J{QUICK}", "-cp", self.class_path(), "-d", "classes", *sources, folder=self.folder)
        (self.folder / "fakes").mkdir()
        (self.folder / "classes/android").rename(self.folder / "fakes/android")

    def class_path(self, *more):
        return os.pathsep.join([*self.jars, "classes", *more])

    def run(self, program, *arguments, beside=()):
        """The values of each finding by its name, with those of one name in a row."""
        options = [QUICK, "-Xcheck:jni", f"-Djava.library.path=jni/{ABI}", "-cp", self.class_path(*beside)]
        findings = defaultdict(list)
        for line in output_of(require("java"), *options, program, *arguments, folder=self.folder).splitlines():
            name, values = json.loads(line)
            findings[name] += values
        return dict(findings)
