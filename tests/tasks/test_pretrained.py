"""Published repositories give transformers' answers from Python, C and Node, each built by one command."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
import transformers as hf
from checks import require
from PIL import Image
from tasks.support import in_c, in_node
from tasks.tokenizing import tokenizer_library

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.loader.tasks.files import read_sound
from rushlight.tasks.samples import PROSE
from rushlight.tasks.tokenizer.characters import every_character
from rushlight.tasks.tokenizer.check import check_tokenizer

pytestmark = pytest.mark.pretrained
MOST_CODE = 100_000


@pytest.fixture
def built(name, tmp_path):
    """For this machine and for wasm32."""
    warnings.simplefilter("ignore")
    folders = tmp_path / "native", tmp_path / "wasm32"
    command = [sys.executable, "-m", "rushlight", "build", f"hf:{name}", "--task", "auto"]
    builds = [
        subprocess.Popen(
            [*command, "--target", each.name, "-o", each], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        for each in folders
    ]
    for build in builds:
        printed = build.communicate()[0]
        assert build.returncode == 0, printed
    sizes = [read_manifest(each)["code_bytes"] for each in folders]
    print(f"\n| {name} | {sizes[0] / 1000:.1f} KB | {sizes[1] / 1000:.1f} KB |")
    assert max(sizes) <= MOST_CODE
    yield rushlight.load(folders[0], threads=2), *folders
    for each in folders:
        (each / "model.weights").unlink()


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"])
def test_embed(name, built):
    (library, native, web), texts = built, ["Où est la gare? 你好", PROSE * 20]
    model, tokenizer = hf.AutoModel.from_pretrained(name), hf.AutoTokenizer.from_pretrained(name)
    inputs = (
        tokenizer(each, truncation=True, max_length=512 if "e5" in name else 256, return_tensors="pt") for each in texts
    )
    expected = torch.nn.functional.normalize(torch.cat([model(**each)[0].mean(1) for each in inputs])).detach().numpy()
    printed = [[*map(float, in_c(native, each).split())] for each in texts]
    for found in (library.embed(texts), printed, in_node(web, "model.embed(texts)", texts=texts)):
        assert np.abs(found - expected).max() < 1e-5


def assert_same_labels(expected, library, printed, in_javascript):
    for found in (library, [(each["label"], each["score"]) for each in in_javascript]):
        assert found[:5] == [(each["label"], pytest.approx(each["score"], rel=1e-3)) for each in expected]
    assert printed == "".join(f"{score:.4f}  {label}\n" for label, score in library[:5])


@pytest.mark.parametrize("name", ["cross-encoder/ms-marco-MiniLM-L6-v2"])
def test_rerank(name, built):
    library, native, web = built
    for pair in (["Who lit the lamp?", PROSE], ["What do cats eat?", PROSE * 20]):
        expected = hf.pipeline("text-classification", name)([{"text": pair[0], "text_pair": pair[1]}], truncation=True)
        assert_same_labels(
            expected, library.classify(pair), in_c(native, *pair), in_node(web, "model.classify(pair)", pair=pair)
        )


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_classify_images(name, built):
    from skimage.data import astronaut, chelsea

    library, native, web = built
    for image in (chelsea(), np.ascontiguousarray(astronaut()[:, 100:380])):
        Image.fromarray(image).save(native / "photo.ppm")
        height, width, _ = image.shape
        call = f"model.classify({{ data: Uint8Array.from(data), width: {width}, height: {height} }})"
        expected = hf.pipeline("image-classification", name)(Image.fromarray(image))
        assert_same_labels(
            expected,
            library.classify(image),
            in_c(native, "photo.ppm"),
            in_node(web, call, data=image.ravel().tolist()),
        )


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"]
)
def test_generate(name, built):
    (library, native, web), tokenizer = built, hf.AutoTokenizer.from_pretrained(name)
    model = (hf.AutoModelForSeq2SeqLM if "t5" in name else hf.AutoModelForCausalLM).from_pretrained(
        name, dtype=torch.float32
    )
    prompts = [
        f"Translate to German: {PROSE * 3}",
        *[[{"role": "user", "content": "Why is the sky blue?"}]] * bool(tokenizer.chat_template),
    ]
    for prompt in prompts:
        inputs = (tokenizer if isinstance(prompt, str) else tokenizer.apply_chat_template)(
            prompt, return_tensors="pt", **{"add_generation_prompt": True} if isinstance(prompt, list) else {}
        )
        ids = model.generate(**inputs, do_sample=False, max_new_tokens=64)[0]
        expected = tokenizer.decode(
            ids[1 if "t5" in name else inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        assert "".join(library.generate(prompt, max_tokens=64)) == expected
        assert in_node(web, "[...model.generate(prompt, { maxTokens: 64 })].join('')", prompt=prompt) == expected
        assert isinstance(prompt, list) or in_c(native, prompt) == f"{expected}\n"


@pytest.mark.parametrize("name", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_transcribe(name, built):
    (library, native, web), pipeline = built, hf.pipeline("automatic-speech-recognition", name)
    speeches = [("en", PROSE[:90]), ("de", "Guten Morgen. Das Wetter ist heute sehr schön."), ("en", PROSE * 3)]
    for voice, text in speeches:
        subprocess.run([require("espeak-ng"), "-v", voice, "-w", native / "speech.wav", text], check=True)
        (sound := read_sound(native / "speech.wav")).tofile(native / "speech.f32")
        options = (
            {"num_beams": 1, "return_timestamps": len(sound) > 480_000} if "whisper" in name else {"chunk_length_s": 30}
        )
        expected = pipeline(sound, **options)["text"]
        assert len(expected) > 20
        assert library.transcribe(sound) == expected
        assert in_c(native, "speech.f32") == f"{expected}\n"
        assert in_node(web, "model.transcribe(Float32Array.from(sound))", sound=sound.tolist()) == expected


@pytest.mark.parametrize(
    "name",
    [
        *(
            "sentence-transformers/all-mpnet-base-v2",
            "google-bert/bert-base-multilingual-cased",
            "FacebookAI/roberta-base",
        ),
        *("FacebookAI/xlm-roberta-base", "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    ],
)
def test_a_tokenizer_on_every_character(name, tmp_path):
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    library = tokenizer_library(tokenizer, tmp_path)
    check_tokenizer(library, tokenizer, count=20_000, seed=1)
    for between in ("", " ", "\u0301 a"):
        texts = [
            between.join(every_character()[start : start + 512]) for start in range(0, len(every_character()), 512)
        ]
        assert [*map(library.tokenize, texts)] == tokenizer(texts, verbose=False)["input_ids"]
