"""Each task's page gives the answer of Python, and its TypeScript declarations fit their use."""

import re

import numpy as np
import pytest
import soundfile
from PIL import Image
from targets.browser import assert_suits_any_screen, example_page, opened, settled, typescript_errors
from targets.support import runnable
from tasks import repositories

import rushlight
from rushlight.tasks.samples import made_up_image

pytestmark = pytest.mark.apps
TEXT = "Café by the lamp"


@pytest.fixture
def built(tmp_path, tmp_path_factory):
    def build(repository, use, misuse):
        repository(source := tmp_path_factory.mktemp("repository"))
        library = rushlight.build(f"hf:{source}", out=tmp_path, task="auto", target=runnable("wasm32"))
        start = 'import { load } from "./model.mjs";\nconst model = await load();'
        assert typescript_errors(tmp_path, f"{start}\n{use};\n// @ts-expect-error\n{misuse};") == ""
        return library

    return build


def shown_in_browser(folder, text=None, file=None):
    with example_page(folder) as page:
        if file:
            dropped = "([bytes, name]) => { const files = new DataTransfer(); "
            dropped += "files.items.add(new File([Uint8Array.from(bytes)], name)); return files; }"
            files = page.evaluate_handle(dropped, [list((folder / file).read_bytes()), file])
            page.dispatch_event("#drop", "drop", {"dataTransfer": files})
        else:
            page.fill("#text", text)
            page.click("button")
        assert re.match(r"The model took [\d.]+ m?s", settled(page))
        assert_suits_any_screen(page)
        return page.text_content("#result")


def listed(labels):
    rest = [f"(the best 5 of {len(labels)} labels)"] * (len(labels) > 5)
    return "\n".join([f"{score:.4f}  {label}" for label, score in labels[:5]] + rest)


def test_embed(built, tmp_path):
    library = built(repositories.sentence_encoder, 'const x: number = model.embed(["a"])[0][0]', 'model.classify("a")')
    (vector,), shown = library.embed([TEXT]), shown_in_browser(tmp_path, TEXT)
    assert f"of {len(vector)} values:\n{vector[0]:.4f} " in shown and shown.endswith(f"1.0000  {TEXT}")
    with opened((tmp_path / "example.html").as_uri()) as page:
        assert "python -m http.server" in settled(page)


def test_classify_text(built, tmp_path):
    library = built(repositories.text_classifier, 'model.classify("a", "b")[0].label.trim()', "model.classify(1)")
    assert shown_in_browser(tmp_path, TEXT) == listed(library.classify(TEXT))


def test_classify_image(built, tmp_path):
    library = built(repositories.image_classifier, "model.classify(new ImageData(2, 2))", 'model.classify("a")')
    Image.fromarray(image := made_up_image(50, 37)).save(tmp_path / "a.png")
    assert shown_in_browser(tmp_path, file="a.png") == listed(library.classify(image))


def test_generate(built, tmp_path):
    use = 'for (const piece of model.generate([{ role: "user", content: "a" }], { topK: 2 })) piece.trim()'
    library = built(repositories.chat_model, use, 'model.generate("a", { top_k: 2 })')
    answer = "".join(library.generate([{"role": "user", "content": TEXT}]))
    assert shown_in_browser(tmp_path, TEXT) == f"user: {TEXT}\n\nassistant: {answer}"


def test_transcribe(built, tmp_path):
    use = "model.transcribe([0], { timestamps: true })[0].start.toFixed()"
    library = built(repositories.whisper, use, "model.transcribe([0]).start")
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 16000).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    assert shown_in_browser(tmp_path, file="a.wav") == library.transcribe(samples)
