"""The builds of one model, which a package is made from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from rushlight.checksums import file_checksum
from rushlight.errors import Error
from rushlight.loader.files import read_weights
from rushlight.loader.folder import file_in, require_file
from rushlight.loader.manifest import Manifest, interface_of
from rushlight.loader.tasks.methods import check_version
from rushlight.toolchain.targets import Target, described_target


@dataclass(frozen=True)
class Build:
    folder: Path
    manifest: Manifest

    @property
    def target(self) -> Target:
        return described_target(self.manifest["target"])

    def file(self, name: str) -> Path:
        require_file(path := file_in(self.folder, name))
        if (built := self.manifest.get("checksums", {}).get(name)) and file_checksum(path) != built["crc32"]:
            raise Error(f"{path} is damaged, or is not the file that was built: build the model again")
        return path


@dataclass(frozen=True)
class Contents:
    """What goes into a package. The builds share their name, entries and weights."""

    builds: Sequence[Build]
    version: str  # three numbers, as in 1.0.0
    identifier: str | None  # from --id

    @property
    def manifest(self) -> Manifest:
        """For what the builds share. Each has its own target and sizes of memory."""
        return self.builds[0].manifest

    @property
    def name(self) -> str:
        return str(self.manifest["name"])

    @property
    def weights(self) -> Path | None:
        """None if each library embeds them."""
        return None if self.manifest.get("embeds_weights") else self.builds[0].file(f"{self.name}.weights")

    def require_platforms(self, systems: Collection[str], package: str, targets: str) -> None:
        """Each build must be for one of the systems, and the only one for its architecture there."""
        for build in self.builds:
            if build.target.system.name not in systems:
                raise Error(
                    f"{build.folder} was built for {build.target.name}, and {package} holds builds for {targets}: "
                    "choose one with `rushlight build --target`"
                )
        seen: dict[tuple[str, str], Build] = {}
        for build in self.builds:
            if (first := seen.setdefault((build.target.system.name, build.target.architecture), build)) is not build:
                raise Error(
                    f"{first.folder} and {build.folder} are for the same system and architecture, and a package has "
                    "one library for each: leave one out"
                )


def check_builds(builds: Sequence[Build]) -> None:
    """Refuses builds that are damaged, or do not belong together."""
    for build in builds:
        if "runtime" in build.manifest:
            raise Error(f"{build.folder} is a shared runtime: a package is made from folders that `build` wrote")
        if task := build.manifest.get("task"):
            check_version(task)
        if difference := _difference(builds[0], build):
            raise Error(f"{builds[0].folder} and {build.folder} do not belong in one package: {difference}")
    read_weights(builds[0].folder, builds[0].manifest)


def _difference(first: Build, other: Build) -> str | None:
    if (names := [each.manifest["name"] for each in (first, other)])[0] != names[1]:
        return f"one is named {names[0]!r} and the other {names[1]!r}"
    if interface_of(first.manifest) != interface_of(other.manifest):
        return "their entries, shapes or tasks differ"
    if bool(first.manifest.get("embeds_weights")) != bool(other.manifest.get("embeds_weights")):
        return "only one embeds its weights"
    if first.manifest["fingerprint"] != other.manifest["fingerprint"]:
        return "their weights differ. Build both from the same model, with the same options and release of rushlight"
    return None
