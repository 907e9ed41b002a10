"""`package --as aar`, with its class and its library on this machine's JVM."""

import io
import json
import re
import shutil
import struct
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from checks import assert_close, require
from elftools.elf.elffile import ELFFile
from packages.android_support import ABI, SOURCES, TARGET, App, aar_of, wave
from product.support import Apply, output_of
from released.support import unpacked
from targets.support import Varied, runnable, varied_inputs
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.packaging.aar.names import TAKEN_CLASSES, TAKEN_METHODS, Names, member_names
from rushlight.packaging.aar.templates import FOLDER
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.linker import archive
from rushlight.toolchain.targets import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::rushlight.errors.Note")

ID = "com.example.my_app"
ABIS = {"android-arm64": "arm64-v8a", "android-armv7": "armeabi-v7a", "android-x86_64": "x86_64"}
ODD_NAME = '"*/ \\u000a é @model@\n'
KINDS = (
    *(torch.tensor([True, False]), torch.tensor([200, 1], dtype=torch.uint8), torch.tensor([-3, 4], dtype=torch.int16)),
    *(torch.tensor([5, -6], dtype=torch.int32), torch.tensor([0.1, 0.2], dtype=torch.float64)),
    torch.tensor([1 + 2j, 3 + 4j]),
)


class Several(Varied):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 96)

    def close(self):
        return self.total + 0

    def clear(self, value):
        self.total.copy_(value.expand(12))

    def wide(self, session):
        return self.layer(session)[:, ::3] + 0

    def kinds(self, new, byte, short, int, double, val):
        results = (~new, byte + 1, short * 2, int - 1, double * 3, val * 1j)
        return dict(zip(("class", "a_b", "a b", "é", "in", ODD_NAME), results, strict=True))

    def noisy(self, x):
        return x + torch.rand_like(x)


def several():
    torch.manual_seed(0)
    return Several().eval().requires_grad_(False)


def ids(count):
    return varied_inputs(count)[1]


def assert_tensors(found, expected):
    """Each tensor was found as its elements and its shape."""
    tensors = [torch.tensor(data).view(shape) for data, shape in zip(found[::2], found[1::2], strict=True)]
    assert [each.shape for each in tensors] == [each.shape for each in expected]
    assert_close([each.to(like.dtype) for each, like in zip(tensors, expected, strict=True)], list(expected))


def assert_elements(found, expected):
    assert_close(torch.tensor(found), expected.flatten())


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    require("javac")
    return tmp_path_factory.mktemp("aar é, ")


@pytest.fixture(scope="module")
def net(work):
    rows, sizes = Dim("rows", min=2, max=20), {0: Dim("batch", max=4), 1: Dim("length", min=3, max=200)}
    entries = {"close": (), "clear": torch.ones(1), "wide": wave(2, 9, 64), "kinds": KINDS, "noisy": torch.ones(4)}
    options = {"entries": entries, "dynamic_shapes": {"forward": [{0: rows}, {0: rows}], "wide": [sizes]}}
    rushlight.build(several(), varied_inputs(), out=work / "net", name="my_net", target=TARGET, **options)
    return work / "net"


@pytest.fixture(scope="module")
def every_abi(work):
    """It embeds its weights, and its name is that of a class of Java."""
    program = rushlight.trace(Apply(lambda x: x * wave(5)), wave(3, 5), [{0: Dim("rows", max=8)}])
    for target in ABIS:
        rushlight.build(program, out=work / target, name="string", target=target, embed_weights=True)
    return aar_of(*(work / target for target in ABIS), identifier=ID)


@pytest.fixture(scope="module")
def released(work):
    """It demands weights that are aligned to 8 bytes, and has no checksum. Its code is the same for Android."""
    unpacked(work, "folders/levels/")
    folder = Path(shutil.copytree(work / "folders/levels", work / "released"))
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["target"] |= {"name": TARGET, "system": "android"}
    if ABI != "x86_64":
        manifest["target"] |= {"architecture": "aarch64", "isa": "neon", "levels": ["neon"]}
        compile_object(folder, "model.c", "model.o", TARGETS["android-arm64-neon"])
        archive(folder, "model", TARGETS[TARGET].system)
    (folder / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def app(work, net, every_abi, released):
    (work / "app").mkdir()
    app = App(work / "app", aar_of(net, identifier=ID), every_abi, aar_of(released))
    app.compile("Calls", "FromAssets")
    return app


@pytest.fixture(scope="module")
def found(app):
    return app.run("Calls")


def test_arrays_follow_the_model_through_its_entries_and_state(found):
    model = several()
    for rows in (2, 20, 9):
        assert_tensors(found[f"rows {rows}"], model(wave(rows, 12), ids(rows)))
    assert_elements(found["total"][0], model.total)
    assert (found["cleared"], found["total after reset"]) == ([[2] * 12], [[0] * 12])
    assert_tensors(found["wide"], [model.wide(wave(3, 37, 64))])
    assert "closeEntry" in found["methods"]


def test_every_dtype_comes_through(found):
    assert found["kinds"] == [
        *([False, True], [201 - 256, 2], [-6, 8], [4, -7], [0.1 * 3, 0.2 * 3]),
        *([-2, 1, -4, 3], [2]),
    ]


def test_a_seed_gives_the_noise_that_it_gives_in_python(found, net):
    library = rushlight.load(net)
    library.seed(-7)
    first, second = (library.entries["noisy"](torch.zeros(4)) for _ in range(2))
    assert torch.tensor(found["noise"]).equal(torch.stack([first, second, first]))


def test_direct_buffers_need_room_only_for_this_call(found):
    assert_tensors(found["buffers"], expected := several()(wave(9, 12), ids(9)))
    assert found["flat buffers"] == [[*each.shape] for each in expected]


def test_a_second_package_with_embedded_weights_lives_beside_the_first(found):
    assert_elements(found["other"][0], wave(2, 5) * wave(5))


@pytest.mark.parametrize(
    ("misuse", "message"),
    {
        "ragged": "input 'x' must have a multiple of 12 elements, not 25",
        "too many rows": "input 'x' must have shape [2 to 20, 12], not [21, 12]",
        "disagreeing": "not [2] (dynamic sizes must agree between inputs)",
        "rank": "must have shape [1 to 4, 3 to 200, 64], not [64]",
        "negative": "not [-1, -1, 64]",
        "short array": "must have 384 elements for the shape [2, 3, 64], not 64",
        "other array": "must be a float[], not a byte[]",
        "null input": "input 'x' is null",
        "no threads": "threads must be from 1 to 1024, and not 0",
        "heap": "must be a direct buffer",
        "big-endian": "must be in the processor's byte order",
        "misaligned": "must be aligned to 4 bytes",
        "other element": "must be a ByteBuffer or FloatBuffer",
        "small input": "must have 480 bytes remaining, and has 432",
        "small output": "must have 160 bytes remaining, and has 159",
        "read-only": "is read-only",
        "overlap": "overlaps another",
        "null output": "must be a ByteBuffer or FloatBuffer",
    }.items(),
)
def test_misuse_throws(found, misuse, message):
    assert found[misuse][0].startswith("IllegalArgumentException: ")
    assert message in found[misuse][0]


def test_a_status_is_an_exception(found):
    assert found["status"] == ["BAD_INDEX"]


def test_threads_take_turns_and_end_with_the_model(found):
    assert found["threads agree"] == [True] * 25
    assert [found[f"helpers {when}"] for when in ("while open", "once closed", "once collected")] == [[2], [0], [0]]
    closed = "java.lang.IllegalStateException: the model is closed"
    assert found["closed during calls"] == ["is still interrupted: true", closed]


def test_weights_come_from_buffers_and_are_verified(found):
    *ways, from_heap, in_place = found["from buffers"]
    assert ways == [True, False, 8]
    assert from_heap == in_place
    assert_elements(in_place, several().wide(wave(4, 3, 64)))
    for source in ("stream", "buffer"):
        assert found[f"cut {source}"][0].startswith("StatusException: the weights are cut short: they have 100 of")
        assert found[f"flipped {source}"] == ["StatusException: the weights are damaged, or are another model's"]
    assert found["no file"][0].startswith("FileNotFoundException")


def write_apk(app, name, padding, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(app.folder / name, "w", compression) as apk:
        apk.writestr("classes.dex", bytes(padding))
        for asset in sorted(app.folder.glob("assets/*")):
            apk.write(asset, f"assets/{asset.name}")
    return name


def offsets_in(apk):
    """Of the weights of my_net, and of the released model."""
    return [each.start() for each in re.finditer(b"RUSHLWTS", apk.read_bytes())]


def assert_loads_from(app, released, apks):
    """`apks` says for each whether the two models copy their weights."""
    found = app.run("FromAssets", *apks, beside=["fakes"])
    runnable("linux-x86_64")
    expected = torch.from_numpy(rushlight.load(released.with_name("folders") / "levels")(wave(3, 2, 5, 5).numpy()))
    for apk, copies in apks.items():
        assert (found[apk][0], found[f"released in {apk}"][0]) == copies
        assert_elements(found[apk][1], several().wide(wave(2, 5, 64)))
        assert_elements(found[f"released in {apk}"][1], expected)


def test_assets_are_mapped_wherever_zipalign_puts_them(app, released):
    apks = {}
    for padding in (1, 5):
        output_of(require("zipalign"), "4", write_apk(app, "plain.apk", padding), f"{padding}.apk", folder=app.folder)
        apks[f"{padding}.apk"] = offsets_in(app.folder / f"{padding}.apk")
    assert [{each % 8 for each in model} for model in zip(*apks.values(), strict=True)] == [{0, 4}, {0, 4}]
    assert_loads_from(app, released, {apk: (False, offsets[1] % 8 == 4) for apk, offsets in apks.items()})


def test_assets_that_are_compressed_or_not_aligned_are_copied(app, released):
    apks = {write_apk(app, "compressed.apk", 0, zipfile.ZIP_DEFLATED): (True, True)}
    for padding in range(4):
        own, earlier = offsets_in(app.folder / (apk := write_apk(app, f"unaligned{padding}.apk", padding)))
        apks[apk] = (own % 4 != 0, earlier % 8 != 0)
    assert_loads_from(app, released, apks)


@pytest.mark.apps
def test_kotlin_calls_it(app):
    options = ["-cp", app.class_path("fakes"), "-include-runtime", "-d", "kotlin.jar"]
    output_of(require("kotlinc"), SOURCES / "App.kt", *options, folder=app.folder)
    found = app.run("AppKt", write_apk(app, "kotlin.apk", 0), beside=["fakes", "kotlin.jar"])
    assert_tensors(found["forward"], several()(wave(9, 12), ids(9)))
    assert_elements(found["wide"][0], several().wide(wave(2, 5, 64)))
    assert found["status"] == ["BAD_INDEX"]


@pytest.mark.apps
def test_an_entry_can_have_more_tensors_than_a_method_has_parameters(tmp_path):
    rushlight.build(lambda *xs: [x + 1 for x in xs], (*wave(130, 2),), out=tmp_path / "many", target=TARGET)
    app = App(tmp_path, aar_of(tmp_path / "many"))
    app.compile("ManyTensors")
    assert_close(torch.tensor(app.run("ManyTensors")["outputs"]), wave(130, 2) + 1)


def test_the_archive_holds_what_gradle_reads(every_abi):
    aar = zipfile.ZipFile(every_abi)
    libraries = [f"jni/{abi}/libcom_example_my_1app_StringModel.so" for abi in ABIS.values()]
    assert aar.namelist() == ["AndroidManifest.xml", "classes.jar", "R.txt", "proguard.txt", *libraries]
    manifest = ElementTree.fromstring(aar.read("AndroidManifest.xml"))
    assert manifest.get("package") == f"{ID}.string_model"
    assert manifest.find("uses-sdk").attrib == {"{http://schemas.android.com/apk/res/android}minSdkVersion": "23"}

    jar = zipfile.ZipFile(io.BytesIO(aar.read("classes.jar")))
    assert all(each.startswith("com/example/my_app/StringModel") for each in jar.namelist())
    assert {struct.unpack_from(">H", jar.read(each), 6) for each in jar.namelist()} == {(52,)}  # Java 8
    (kept,) = re.findall(r"-keep class (\S+) \{\s+native <methods>;", aar.read("proguard.txt").decode())
    assert f"{kept.replace('.', '/')}.class" in jar.namelist()


@pytest.mark.parametrize("abi", ABIS.values())
def test_a_library_suits_android_and_imports_nothing(every_abi, abi):
    name = "libcom_example_my_1app_StringModel.so"
    elf = ELFFile(io.BytesIO(zipfile.ZipFile(every_abi).read(f"jni/{abi}/{name}")))
    assert elf.get_machine_arch() == {"arm64-v8a": "AArch64", "armeabi-v7a": "ARM", "x86_64": "x64"}[abi]
    tags = {each.entry.d_tag: each for each in elf.get_section_by_name(".dynamic").iter_tags()}
    assert tags["DT_SONAME"].soname == name
    assert not tags.keys() & {"DT_NEEDED", "DT_TEXTREL"}
    symbols = [*elf.get_section_by_name(".dynsym").iter_symbols()][1:]
    assert symbols
    assert all(each["st_shndx"] != "SHN_UNDEF" and each.name.startswith("Java_com_example_") for each in symbols)
    assert {each["p_align"] for each in elf.iter_segments("PT_LOAD")} == {16384}
    assert all((each["p_vaddr"] + each["p_memsz"]) % 16384 == 0 for each in elf.iter_segments("PT_GNU_RELRO"))
    assert "NT_GNU_BUILD_ID" in [note["n_type"] for each in elf.iter_segments("PT_NOTE") for note in each.iter_notes()]

    functions = {each.name: each["st_value"] & ~1 for each in elf.get_section_by_name(".symtab").iter_symbols()}
    if abi == "armeabi-v7a":
        (tables,) = elf.get_ehabi_infos()
        entries = map(tables.get_entry, range(tables.num_entry()))
        covered = {each.function_offset for each in entries if each.unwindable}
    else:
        assert [*elf.iter_segments("PT_GNU_EH_FRAME")]
        covered = {
            each.header.get("initial_location")
            for each in elf.get_dwarf_info().EH_CFI_entries()
            if hasattr(each, "header")
        }
    assert functions["string_forward"] in covered


def test_it_says_at_once_that_it_needs_a_jdk(released, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    cli("package", released, "--as", "aar", "-o", tmp_path / "out").assert_failed("an aar needs a JDK")


def test_wrong_folders_are_refused(released, cli, tmp_path):
    def refusal(*folders):
        return cli("package", *folders, "--as", "aar", "-o", tmp_path / "out")

    refusal(released.with_name("folders") / "levels").assert_failed("an aar holds builds for android-arm64")
    refusal(released, twin := shutil.copytree(released, tmp_path / "twin")).assert_failed("the same system")
    (twin / "libmodel.a").write_bytes(b"!<arch>\n")
    refusal(twin).assert_failed("is damaged")
    assert not [*(tmp_path / "out").iterdir()]


@pytest.mark.parametrize("identifier", ["", "com..app", "com.1st", "my-app.x", "é.x", "a;b", "com.new.app", "java.app"])
def test_an_id_must_be_a_java_package(identifier):
    with pytest.raises(rushlight.Error, match="--id"):
        Names.of("net", identifier)


def test_names_are_distinct_and_are_no_keywords():
    assert Names.of("net", "a_b.c").library != Names.of("net", "a.b_c").library
    assert [Names.of(each, None).model for each in ("model", "kws_v2", "r")] == ["Model", "KwsV2", "RModel"]
    entries = ["run", "run_into", "0", "_", "wait", "fun", "RGB", "rgb"]
    expected = ["run", "runInto2", "entry0", "entry", "waitEntry", "funEntry", "rgb", "rgb2"]
    assert member_names(entries, "entry", TAKEN_METHODS, twin="Into") == expected


def test_no_model_or_entry_can_take_a_name_that_the_templates_use():
    text = "".join(each.read_text(encoding="utf-8") for each in FOLDER.rglob("*.java"))
    code = re.sub(r'"[^"\n]*"|/\*.*?\*/|//[^\n]*', "", text, flags=re.DOTALL)
    assert set(re.findall(r"(?<![\w.@])[A-Z][a-z]\w*", code)) - set(TAKEN_CLASSES) == set()
    methods = re.findall(r"public [^(\n]* (\w+)\(", (FOLDER / "Model.java").read_text(encoding="utf-8"))
    assert set(methods) <= set(TAKEN_METHODS)
