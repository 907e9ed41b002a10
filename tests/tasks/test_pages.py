"""Each task's page gives the answer of Python, and its TypeScript declarations fit their use."""

import numpy as np
import pytest
import soundfile
from PIL import Image
from targets.browser import shown_in_browser, typescript_errors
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


def listed(labels):
    return "\n".join(f"{score:.4f}  {label}" for label, score in labels)


def test_embed(built, tmp_path):
    library = built(repositories.sentence_encoder, 'const x: number = model.embed(["a"])[0][0]', 'model.classify("a")')
    first, shown = library.embed([TEXT])[0, 0], shown_in_browser(tmp_path, f"type({TEXT!r})")
    assert shown.startswith(f"{first:.4f} ") and shown.endswith(f"1.0000  {TEXT}")


def test_classify_text(built, tmp_path):
    library = built(repositories.text_classifier, 'model.classify("a", "b")[0].label.trim()', "model.classify(1)")
    assert shown_in_browser(tmp_path, f"type({TEXT!r})") == listed(library.classify(TEXT))


def test_classify_image(built, tmp_path):
    library = built(repositories.image_classifier, "model.classify(new ImageData(2, 2))", 'model.classify("a")')
    Image.fromarray(image := made_up_image(50, 37)).save(tmp_path / "a.png")
    assert shown_in_browser(tmp_path, 'drop("a.png")') == listed(library.classify(image))


def test_generate(built, tmp_path):
    use = 'for (const piece of model.generate([{ role: "user", content: "a" }], { topK: 2 })) piece.trim()'
    library = built(repositories.chat_model, use, 'model.generate("a", { top_k: 2 })')
    answer = "".join(library.generate([{"role": "user", "content": TEXT}]))
    assert shown_in_browser(tmp_path, f"type({TEXT!r})") == f"user: {TEXT}\n\nassistant: {answer}"


def test_transcribe(built, tmp_path):
    use = "model.transcribe([0], { timestamps: true })[0].start.toFixed()"
    library = built(repositories.whisper, use, "model.transcribe([0]).start")
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 16000).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    assert shown_in_browser(tmp_path, 'drop("a.wav")') == library.transcribe(samples)
