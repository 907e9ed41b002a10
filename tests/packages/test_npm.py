"""`package --as npm`: installed by npm, and used from Node, bundlers, a browser and a Cloudflare Worker."""

import json
import re
import shutil
import tarfile

import numpy as np
import pytest
import torch
from checks import assert_close, require
from packages.web_tools import answer_in, answer_in_browser, answer_of_page, install, lines_of, tool
from product.support import output_of
from released.support import unpacked
from targets.browser import TOOLS
from targets.support import runnable
from tasks import repositories

import rushlight
from rushlight.packaging.npm import modules
from rushlight.packaging.npm.names import package_name
from rushlight.packaging.package import package

X = torch.linspace(-1, 1, 40)
PRINT = """
const answer = (promise) => promise
  .catch((error) => ({ error: error.message }))
  .then((found) => console.log(`ANSWER ${JSON.stringify(found)}`));
"""
RUN = f"(model) => ({{ y: [...model.forward({X.tolist()})[0].data] }})"
MAIN = f'import {{ load }} from "@acme/tiny";{PRINT}answer(load().then({RUN}));'
PAGE = '<!doctype html><script type="module" src="./main.js"></script>'


def model():
    """Its weights are too large for Vite to put in a URL."""
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(40, 48), torch.nn.Tanh()).eval()


def packaged(folder, out, scope=None):
    return package([folder], "npm", out, "1.0.0", scope)


def assert_right(answer):
    assert "error" not in answer
    assert_close(torch.tensor(answer["y"]), model()(X))


def in_node(folder, file="main.js"):
    return answer_in(output_of(require("node"), file, folder=folder))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    rushlight.build(model(), X, folder := tmp_path_factory.mktemp("built"), name="Tiny", target=runnable("wasm32"))
    return folder


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy")


@pytest.fixture(scope="module")
def installed(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    (folder / "main.js").write_text(MAIN)
    (folder / "index.html").write_text(PAGE)
    return install(folder, packaged(built, folder, "@acme"))


@pytest.fixture
def app(installed, tmp_path):
    return shutil.copytree(installed, tmp_path / "an app é")


@pytest.fixture
def released(tmp_path):
    return unpacked(tmp_path, "folders/") / "folders"


def test_node_runs_what_npm_installed(installed):
    assert_right(in_node(installed))


def test_the_same_build_gives_the_same_bytes(cli, built, copy, tmp_path):
    (copy / "Tiny.weights").chmod(0o600)
    assert cli("package", copy, "--as", "npm", "-o", tmp_path / "out").status == 0
    first = packaged(built, tmp_path).read_bytes()
    assert (tmp_path / "out" / "tiny-1.0.0.tgz").read_bytes() == first
    assert first[3:8] == bytes(5)  # gzip's header has no name and no date


def test_the_relaxed_build_may_be_left_out(copy, tmp_path):
    (copy / "Tiny-relaxed.wasm").unlink()
    with tarfile.open(packaged(copy, tmp_path)) as archive:
        assert [each.name for each in archive if b"./Tiny-relaxed.wasm" in archive.extractfile(each).read()] == []
        assert archive.extractfile("package/Tiny.wasm").read() == (copy / "Tiny.wasm").read_bytes()


def test_a_released_folder_gets_the_module_of_today(released, tmp_path):
    stored = np.load(released / "wasm32.npz")
    x, y = (stored[f"0.forward.{kind}.0"] for kind in ("in", "eager"))
    (tmp_path / "main.js").write_text(f"""
        import {{ readFileSync }} from "node:fs";
        import {{ load }} from "model";{PRINT}
        const read = (file) => readFileSync(new URL(import.meta.resolve(`model/${{file}}`)));
        const model = await load({{ wasm: new WebAssembly.Module(read("model.wasm")) }});
        const damaged = await load({{ weights: read("model.weights").fill(7, 70, 71) }}).catch((each) => each.message);
        answer(Promise.resolve({{ y: [...model.forward({x.flatten().tolist()})[0].data], damaged }}));
    """)
    answer = in_node(install(tmp_path, packaged(released / "wasm32", tmp_path)))
    assert_close(torch.tensor(answer["y"]), y)
    assert "the weights are damaged" in answer["damaged"]


def test_a_folder_with_the_wrong_wasm_is_refused(copy, released, tmp_path):
    earlier, own = (released / "wasm32" / "model.wasm").read_bytes(), (copy / "Tiny.wasm").read_bytes()
    wrong = {
        copy / "Tiny-relaxed.wasm": [own],
        copy / "Tiny.wasm": [earlier, own[:-1], own[:-1] + bytes([own[-1] ^ 1]), b""],
        released / "wasm32" / "model.wasm": [own, earlier[:-1], b""],
    }
    for file, contents in wrong.items():
        for content in contents:
            file.write_bytes(content)
            with pytest.raises(rushlight.Error, match=f"{file.name} is .*damaged.*: build the model again"):
                packaged(file.parent, tmp_path)
    assert not list(tmp_path.glob("*.tgz"))


def test_another_target_is_refused(released, tmp_path):
    with pytest.raises(rushlight.Error, match="an npm package holds builds for wasm32"):
        packaged(released / "int8", tmp_path)


def test_names_follow_the_rules_of_npm():
    assert package_name("MobileNet_v2", None) == "mobilenet_v2"
    assert package_name("stream", "@my-team.ai") == "@my-team.ai/stream"
    script = "require('module').builtinModules.filter((name) => /^[a-z]\\w*$/.test(name)).join(' ')"
    for name in ("Net", "node_modules", *output_of(require("node"), "--print", script).split()):
        with pytest.raises(rushlight.Error, match="give it a scope"):
            package_name(name, None)
    for scope in ("", "@", "acme", "com.example.app", "@Acme", "@acme/tiny", "@..", "@a b", "@acme\n", "@" + "a" * 210):
        with pytest.raises(rushlight.Error, match="--id"):
            package_name("net", scope)


@pytest.mark.apps
def test_a_browser_with_no_bundler(app):
    names = json.dumps({"imports": {"@acme/tiny": "./node_modules/@acme/tiny/Tiny.mjs"}})
    (app / "index.html").write_text(PAGE.replace("<script", f'<script type="importmap">{names}</script><script'))
    assert_right(answer_of_page(app))


@pytest.mark.apps
def test_the_dev_server_of_vite(app):
    with lines_of([TOOLS / ".bin" / "vite", "--host", "127.0.0.1", "--port", "0"], app) as lines:
        plain = (re.sub(r"\x1b\[\d+m", "", line) for line in lines)
        assert_right(answer_in_browser(next(line for line in plain if "Local:" in line).split()[-1]))
    assert (app / "node_modules" / ".vite" / "deps" / "@acme_tiny.js").is_file()


@pytest.mark.apps
def test_a_build_of_vite(app):
    tool("vite", "build", folder=app)
    assert_right(answer_of_page(app / "dist"))
    assert list(app.glob("dist/assets/*.weights"))


@pytest.mark.apps
@pytest.mark.parametrize("target", ["web", "node"])
def test_webpack(app, target):
    options = {"mode": "production", "target": target, "entry": "./main.js"}
    script = f"""require({json.dumps(str(TOOLS / "webpack"))})({json.dumps(options)},
        (error, stats) => console.log(error ?? stats.toString("errors-warnings")))"""
    printed = output_of(require("node"), "--input-type=commonjs", "--eval", script, folder=app)
    assert printed == "webpack compiled successfully\n"
    (app / "dist" / "index.html").write_text(PAGE)
    (app / "dist" / "package.json").write_text("{}")
    assert_right(answer_of_page(app / "dist") if target == "web" else in_node(app / "dist"))
    assert list(app.glob("dist/*.weights"))


def bundled_by_esbuild(app, out, *options):
    """The bundle has no node_modules above it."""
    tool("esbuild", "main.js", "--bundle", f"--outdir={out}", "--log-level=warning", *options, folder=app)
    (out / "index.html").write_text(PAGE)
    (out / "package.json").write_text(json.dumps({"type": "module" if "--format=esm" in options else "commonjs"}))
    return out


@pytest.mark.apps
@pytest.mark.parametrize("platform", ["browser", "node"])
@pytest.mark.parametrize("options", ["", "--format=esm --splitting --minify --target=es2020"])
def test_esbuild(app, tmp_path, platform, options):
    out = bundled_by_esbuild(app, tmp_path / "out", f"--platform={platform}", *options.split())
    assert_right(answer_of_page(out) if platform == "browser" else in_node(out))


@pytest.mark.apps
def test_esbuild_with_a_model_too_large_for_a_bundle(built, tmp_path, monkeypatch):
    monkeypatch.setattr(modules, "_MOST_INLINED_BYTES", 1000)
    (install(tmp_path, packaged(built, tmp_path, "@acme")) / "main.js").write_text(MAIN)
    out = bundled_by_esbuild(tmp_path, tmp_path / "out", "--format=esm")
    assert re.match(r"cannot load Tiny.*Copy it beside the module, or the bundle", in_node(out)["error"])
    for file in ("Tiny.wasm", "Tiny.weights"):
        shutil.copy(built / file, out)
    assert_right(in_node(out))


@pytest.mark.apps
def test_a_cloudflare_worker(app, tmp_path):
    """As Wrangler does, esbuild leaves the two files to be modules of their own."""
    (app / "main.js").write_text(f"""
        import {{ load }} from "@acme/tiny";
        import wasm from "@acme/tiny/Tiny.wasm";
        import weights from "@acme/tiny/Tiny.weights";{PRINT}
        const refusal = (options) => load(options).catch((error) => error.message);
        export default {{ test: () => answer(load({{ wasm, weights }}).then({RUN}).then(async (found) =>
          ({{ ...found, bare: await refusal(), damaged: await refusal({{ wasm, weights: weights.slice(1) }}) }}))) }};
    """)
    options = ["--format=esm", "--conditions=workerd,worker,browser", "--external:*.wasm", "--external:*.weights"]
    bundled_by_esbuild(app, app / "out", *options)
    for flags in ([], ["nodejs_compat"]):
        (app / "worker.capnp").write_text(f"""
            using Workerd = import "/workerd/workerd.capnp";
            const config :Workerd.Config = (services = [
              (name = "internet", network = (allow = [])),
              (name = "main", worker = (
                compatibilityDate = "2026-01-01",
                compatibilityFlags = {json.dumps(flags)},
                modules = [
                  (name = "main.js", esModule = embed "out/main.js"),
                  (name = "@acme/tiny/Tiny.wasm", wasm = embed "node_modules/@acme/tiny/Tiny.wasm"),
                  (name = "@acme/tiny/Tiny.weights", data = embed "node_modules/@acme/tiny/Tiny.weights"),
                ])),
            ]);
        """)
        with lines_of([TOOLS / ".bin" / "workerd", "test", "worker.capnp"], app) as lines:
            assert_right(answer := answer_in("".join(lines)))
        assert "On Cloudflare Workers, import it" in answer["bare"]
        assert "damaged" in answer["damaged"]


@pytest.mark.apps
@pytest.mark.parametrize(("module", "resolution"), [("esnext", "bundler"), ("nodenext", "nodenext")])
def test_typescript_finds_the_types(app, module, resolution):
    (app / "use.ts").write_text("""
        import { load, type Model } from "@acme/tiny";
        import { load as plain } from "@acme/tiny/Tiny.mjs";
        const model: Model = await load({ wasm: new WebAssembly.Module(new Uint8Array()), verify: false });
        const first: number = model.forward(new Float32Array(40))[0].data[0];
        // @ts-expect-error
        model.forward();
        // @ts-expect-error
        await plain({ verify: "no" });
    """)
    options = ["--strict", "--noEmit", "--target", "es2022", "--module", module, "--moduleResolution", resolution]
    assert tool("tsc", *options, "use.ts", folder=app) == ""


@pytest.mark.apps
def test_a_task_with_embedded_weights_comes_through(tmp_path, tmp_path_factory):
    repositories.chat_model(source := tmp_path_factory.mktemp("repository"))
    options = {"name": "chat", "task": "auto", "target": runnable("wasm32"), "embed_weights": True}
    library = rushlight.build(f"hf:{source}", out=tmp_path / "built", **options)
    install(tmp_path, packaged(tmp_path / "built", tmp_path))
    start = 'import { load } from "chat";'
    use = '(model) => ({ ids: model.tokenize("Café"), text: [...model.generate("Café", { maxTokens: 6 })].join("") })'
    (tmp_path / "main.js").write_text(f"{start}{PRINT}answer(load().then({use}));")
    expected = {"ids": list(library.tokenize("Café")), "text": "".join(library.generate("Café", max_tokens=6))}
    assert in_node(tmp_path) == expected
    assert in_node(bundled_by_esbuild(tmp_path, tmp_path / "out", "--platform=node")) == expected
    (tmp_path / "use.ts").write_text(f"{start} await load().then({use});")
    assert tool("tsc", "--strict", "--noEmit", "--module", "nodenext", "use.ts", folder=tmp_path) == ""
