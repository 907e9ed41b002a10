"""A Swift package has the form that Xcode reads. LLVM's tools and plistlib say so; test_swift_app.py runs its code."""

import plistlib
import re
import shutil
from pathlib import Path

import pytest
import torch
from checks import require
from product.support import output_of
from targets.support import APPLE

import rushlight
from rushlight.errors import Note
from rushlight.packaging.package import package
from rushlight.packaging.swift.names import Names, identifiers, literal
from rushlight.toolchain.compiler import target_flags
from rushlight.toolchain.targets import TARGETS
from rushlight.toolchain.zig import zig

pytestmark = pytest.mark.filterwarnings("ignore::rushlight.errors.Note")

SLICES = {
    "ios-arm64": ("ios", None, {"arm64": "ios-arm64"}),
    "ios-arm64_x86_64-simulator": ("ios", "simulator", {cpu: f"ios-simulator-{cpu}" for cpu in ("arm64", "x86_64")}),
    "macos-arm64_x86_64": ("macos", None, {cpu: f"macos-{cpu}" for cpu in ("arm64", "x86_64")}),
}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder, weight = tmp_path_factory.mktemp("builds é"), torch.randn(3)
    program = rushlight.trace(lambda x: x * weight, torch.ones(3))
    for target in APPLE:
        rushlight.build(program, out=folder / target, name="my_net", target=target)
    return folder


@pytest.fixture(scope="module")
def whole(builds, tmp_path_factory):
    return package([builds / each for each in APPLE], "swift", tmp_path_factory.mktemp("whole"), "1.2.3", None)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_list_of_slices_tells_what_is_there(whole):
    described = plistlib.loads((whole / "CMyNet.xcframework/Info.plist").read_bytes())
    assert (described["CFBundlePackageType"], described["XCFrameworkFormatVersion"]) == ("XFWK", "1.0")
    assert [each["LibraryIdentifier"] for each in described["AvailableLibraries"]] == list(SLICES)
    for each in described["AvailableLibraries"]:
        platform, variant, targets = SLICES[each["LibraryIdentifier"]]
        assert (each["SupportedPlatform"], each.get("SupportedPlatformVariant")) == (platform, variant)
        assert each["SupportedArchitectures"] == list(targets)
        headers = [f"{each['HeadersPath']}/CMyNet/{file}" for file in ("module.modulemap", "my_net.h")]
        assert files_in(whole / "CMyNet.xcframework" / each["LibraryIdentifier"]).keys() == {
            each["LibraryPath"],
            *headers,
        }


@pytest.mark.parametrize("place", SLICES)
def test_a_slice_holds_each_builds_archive_and_header(builds, whole, place, tmp_path):
    folder, targets = whole / "CMyNet.xcframework" / place, SLICES[place][2]
    lipo = Path(require("llvm-objdump")).resolve().with_name("llvm-lipo")
    (tmp_path / "use.c").write_text("#pragma clang module import CMyNet\nmy_net_context context;")
    for architecture, target in targets.items():
        archive = folder / "libCMyNet.a"
        if len(targets) > 1:
            output_of(lipo, archive, "-thin", architecture, "-output", archive := tmp_path / "thin.a")
        assert archive.read_bytes() == (builds / target / "libmy_net.a").read_bytes()

        flags = [*target_flags(TARGETS[target]), "-nostdinc", "-ffreestanding", "-Werror"]
        own, packaged = (
            zig("clang", *flags, "-E", "-P", "-dD", each / "my_net.h")
            for each in (builds / target, folder / "Headers/CMyNet")
        )
        assert packaged.split() == own.split()
        flags += ["-fmodules", f"-fmodules-cache-path={tmp_path}", f"-I{folder / 'Headers'}"]
        zig("clang", *flags, "-c", "use.c", folder=tmp_path)


def test_the_weights_are_a_resource(builds, whole):
    assert whole.name == "my_net"
    assert (whole / "Sources/my_net/my_net.weights").read_bytes() == (builds / "ios-arm64/my_net.weights").read_bytes()
    manifest = (whole / "Package.swift").read_text()
    assert all(each in manifest for each in ['.copy("my_net.weights")', "[.iOS(.v14), .macOS(.v11)]", "1.2.3"])
    assert (
        "public func forward(_ in_0: [Float]) throws -> Tensor<Float>"
        in (whole / "Sources/my_net/Entries.swift").read_text()
    )


def test_the_order_of_the_builds_changes_nothing(cli, builds, whole, tmp_path):
    outcome = cli(
        "package", *(builds / each for each in reversed(APPLE)), "--as", "swift", "-o", tmp_path, "--version", "1.2.3"
    )
    assert (outcome.status, outcome.err) == (0, "")
    assert files_in(tmp_path / "my_net") == files_in(whole)


def test_a_package_for_some_devices_names_the_others(builds, tmp_path):
    with pytest.warns(Note) as notes:
        written = package([builds / "ios-arm64", builds / "ios-simulator-arm64"], "swift", tmp_path, "1.0.0", None)
    assert re.findall(r"--target ([\w-]+)", str(notes[0].message)) == [
        "ios-simulator-x86_64",
        "macos-arm64",
        "macos-x86_64",
    ]
    assert {each.name for each in (written / "CMyNet.xcframework").iterdir()} == {
        "Info.plist",
        "ios-arm64",
        "ios-arm64-simulator",
    }
    assert "[.iOS(.v14)]" in (written / "Package.swift").read_text()


def test_a_later_package_replaces_its_own_files_and_no_others(builds, whole, tmp_path):
    again = shutil.copytree(whole, tmp_path / "my_net")
    own = {".git/HEAD": b"main", "Sources/my_net/Mine.swift": b"// mine"}
    (again / ".git").mkdir()
    for file, content in own.items():
        (again / file).write_bytes(content)
    fresh, _ = (package([builds / "ios-arm64"], "swift", out, "2.0.0", None) for out in (tmp_path / "fresh", tmp_path))
    assert files_in(again) == files_in(fresh) | own
    assert {each.name for each in (again / "CMyNet.xcframework").iterdir()} == {"Info.plist", "ios-arm64"}

    (again / ".rushlight-package").unlink()
    with pytest.raises(rushlight.Error, match="is in the way"):
        package([builds / "ios-arm64"], "swift", tmp_path, "3.0.0", None)


def test_builds_that_do_not_suit_are_refused(cli, builds, tmp_path):
    options = ["--as", "swift", "-o", tmp_path / "out"]
    rushlight.build(torch.neg, torch.ones(2), tmp_path / "web", target="wasm32")
    cli("package", tmp_path / "web", *options).assert_failed("ios-simulator-arm64")
    again = shutil.copytree(builds / "ios-arm64", tmp_path / "again")
    cli("package", builds / "ios-arm64", again, *options).assert_failed("leave one out")
    (again / "libmy_net.a").write_bytes(b"!<arch>\n")
    cli("package", again, *options).assert_failed("damaged")
    assert list((tmp_path / "out").iterdir()) == []


def test_names_keep_clear_of_swifts_own():
    classes = {"model": "Model", "data": "DataModel", "tensor": "TensorModel", "type": "TypeModel", "A_2b": "A2b"}
    assert {name: Names.of(name).model for name in classes} == classes
    for name in ("class", "Foundation", "darwin", "String"):
        with pytest.raises(rushlight.Error, match="another --name"):
            Names.of(name)
    names = ["input_ids", "inputIds", "0", "in", "é", "past.0.key"]
    assert identifiers(names, "input") == ["inputIds", "inputIds_", "input0", "in_", "input", "past0Key"]
    assert literal('"\\(x)\né') == r'"\u{22}\u{5c}(x)\u{a}\u{e9}"'
