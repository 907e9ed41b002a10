"""Each task through an aar."""

import numpy as np
import pytest
import torch
import transformers as hf
from checks import assert_close, require
from packages.android_support import TARGET, App, aar_of, wave
from PIL import Image
from tasks import repositories

import rushlight
from rushlight.tasks.samples import PROSE

pytestmark = [pytest.mark.apps, pytest.mark.filterwarnings("ignore:.*mel filter")]

# Modified UTF-8 spells a zero and an emoji in its own way. The last text needs memory to be lent.
TEXTS = ["", "Café \0 你好 😀", PROSE, PROSE * 100]
TASKS = {
    "encoder": (repositories.sentence_encoder, {"task": "embed"}),
    "sorter": (repositories.text_classifier, {"task": "classify", "embed_weights": True}),
    "viewer": (repositories.image_classifier, {"task": "classify"}),
    "lm": (repositories.chat_model, {"task": "generate", "context": 200}),
    "whisper": (repositories.whisper, {"task": "transcribe"}),
}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    require("javac")
    return tmp_path_factory.mktemp("tasks")


@pytest.fixture(scope="module")
def originals(work):
    """What each repository's maker returns. Its build is in NAME/out."""
    made = {}
    for name, (make, options) in TASKS.items():
        (work / name).mkdir()
        made[name] = make(work / name)
        rushlight.build(f"hf:{work / name}", out=work / name / "out", name=name, target=TARGET, **options)
    return made


@pytest.fixture(scope="module")
def found(work, originals):
    app = App(work, *(aar_of(work / name / "out") for name in TASKS))
    (work / "texts.txt").write_bytes("\x1e".join(TEXTS).encode())
    app.compile("Tasks")
    return app.run("Tasks")


def assert_same_labels(found, expected):
    assert [label for label, _ in found] == [each["label"] for each in expected]
    assert_close(torch.tensor([score for _, score in found]), torch.tensor([each["score"] for each in expected]))


def test_embed(found, originals):
    expected = torch.stack([*map(originals["encoder"], TEXTS)])
    assert_close(torch.tensor(found["embed"]), expected)
    assert_close(torch.tensor(found["embed ids"][0]), expected[1])


def test_classify_texts(found, work):
    pipeline = hf.pipeline("text-classification", str(work / "sorter"), top_k=None, truncation=True)
    one, pair = pipeline([TEXTS[1], {"text": TEXTS[1], "text_pair": TEXTS[3]}])
    assert_same_labels(found["labels"], one + pair + one)


def test_classify_images(found, work):
    image = Image.fromarray((np.arange(24 * 31 * 3) * 37 % 251).astype(np.uint8).reshape(24, 31, 3))
    processor = hf.ConvNextImageProcessorPil.from_pretrained(work / "viewer")
    pipeline = hf.pipeline("image-classification", str(work / "viewer"), image_processor=processor)
    assert_same_labels(found["image labels"], pipeline(image) * 3)


def test_tokenize_and_detokenize(found, originals):
    _, tokenizer = originals["lm"]
    assert found["tokens"] == [each for text in TEXTS for each in (tokenizer(text)["input_ids"], text)]


def test_generate_and_chat(found, originals, work):
    model, tokenizer = originals["lm"]

    def greedy(ids):
        mask = torch.ones(1, len(ids), dtype=torch.long)
        return model.generate(torch.tensor([ids]), attention_mask=mask, max_new_tokens=20)[0, len(ids) :].tolist()

    text = tokenizer.decode(tokens := greedy(tokenizer(TEXTS[1])["input_ids"]), skip_special_tokens=True)
    assert found["generate"] == [text, text, tokens, "MAX_TOKENS" if len(tokens) == 20 else "STOP_TOKEN"]
    assert found["generate ids"] == [tokens]
    said = zip(("user", "assistant", "user"), (TEXTS[1], "No.", "Why?"), strict=True)
    prompt = tokenizer.apply_chat_template([{"role": role, "content": each} for role, each in said])["input_ids"]
    assert found["chat"] == [tokenizer.decode(greedy(prompt), skip_special_tokens=True)]

    options = {"max_tokens": 9, "top_k": 30, "top_p": 0.9, "repetition_penalty": 1.5, "seed": -3}
    sampled = [*rushlight.load(work / "lm/out").generate([7, 8], **options)]
    assert found["sampled"] == [sampled, sampled[:3]]
    assert found["no tokens"] == [[]]


def test_transcribe(found, work):
    """The task's own tests hold Python's transcripts to transformers'."""
    library, sound = rushlight.load(work / "whisper/out"), wave(80_000)
    german = library.transcribe(sound, language="de", translate=True, max_tokens=5)
    assert found["transcripts"] == [library.transcribe(sound), german, ""]
    segments = [[round(start, 3), round(end, 3), *rest] for start, end, *rest in found["segments"]]
    assert len(segments) > 1
    assert segments == [[*each] for each in library.transcribe(sound, timestamps=True)]


@pytest.mark.parametrize(
    ("misuse", "message"),
    {
        "surrogate": "IllegalArgumentException: the text holds half of a surrogate pair",
        "many ids": "StatusException: the text is empty, or has too many tokens: the model's context is 40",
        "wrong id": "StatusException: an index or a token id is out of range",
        "small image": "IllegalArgumentException: the image must have",
        "earlier answer": "IllegalStateException: the model gives one answer at a time",
        "long prompt": "StatusException: the prompt is empty, or has too many tokens",
        "option": "IllegalArgumentException: topP must be above 0",
        "closed": "IllegalStateException: the model is closed",
        "language": "IllegalArgumentException: the model has no language 'xx'",
        "NaN": "StatusException: the sound holds NaN",
    }.items(),
)
def test_misuse_throws(found, misuse, message):
    assert found[misuse][0].startswith(message)
