"""The tasks embed and classify."""

import numpy as np
import pytest
import torch
import transformers as hf
from checks import assert_close
from PIL import Image
from product.support import refusal
from targets.support import runnable
from tasks import repositories
from tasks.support import in_c, in_node

import rushlight
from rushlight.tasks.samples import PROSE, made_up_image

TEXTS = ["", "Café naïve 你好", PROSE, PROSE * 100]


def assert_same_labels(found, expected):
    assert [label for label, _ in found] == [each["label"] for each in expected]
    assert_close(torch.tensor([score for _, score in found]), torch.tensor([each["score"] for each in expected]))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    return folder, repositories.sentence_encoder(folder)


def test_embeddings_are_pooled_as_the_repository_says(encoder, tmp_path, cli):
    source, embed = encoder
    built = cli("build", f"hf:{source}", "--task", "auto", "-o", tmp_path)
    assert "embed, 9 numbers for up to 40 tokens" in built.out
    library, expected = rushlight.load(tmp_path, threads=2), torch.stack([*map(embed, TEXTS)])
    assert_close(torch.from_numpy(library.embed(TEXTS)), expected)
    assert library.embed([]).shape == (0, 9)
    for printed in (in_c(tmp_path, TEXTS[1]), cli("run", tmp_path, "--text", TEXTS[1]).out):
        assert_close(torch.tensor([*map(float, printed.split())]), expected[1])
    assert library.detokenize(library.tokenize("She lit the lamp, wrote")) == "she lit the lamp, wrote"
    assert "(task)" in cli("size", tmp_path).out

    cli("run", tmp_path, "--audio", "a.wav").assert_failed("which takes --text, -o and no --audio")
    for call, message in {
        lambda: library.embed([b"caf\xe9"]): "not valid UTF-8",
        lambda: library.embed(["\ud800"]): "not valid UTF-8",
        lambda: library.embed([None]): "not NoneType",
        lambda: library.embed([5] * 41): "the library's context is 40",
        lambda: library.embed([2, 10**6]): "out of range",
        lambda: library.detokenize([-1]): "out of range",
        lambda: library.classify("a"): "has the task embed, and not classify",
    }.items():
        with pytest.raises(rushlight.Error, match=message):
            call()


@pytest.mark.long
def test_a_quantized_encoder_runs_in_node(encoder, tmp_path):
    source, embed = encoder
    (tmp_path / "notes.TXT").write_bytes(b"\xef\xbb\xbf" + PROSE.replace(". ", ".\r\n\r\n").encode())
    options = {"task": "embed", "target": runnable("wasm32"), "quantize": "int8", "calibration": tmp_path}
    library = rushlight.build(f"hf:{source}", out=(out := tmp_path / "out"), **options)
    found, ids, broken = in_node(
        out,
        "[model.embed(texts), model.tokenize(texts[1]), thrown(() => model.embed(Uint8Array.of(200)))]",
        texts=TEXTS,
    )
    assert_close(torch.tensor(found), torch.from_numpy(library.embed(TEXTS)))
    assert torch.cosine_similarity(torch.tensor(found), torch.stack([*map(embed, TEXTS)])).min() > 0.95
    assert ids == library.tokenize(TEXTS[1])
    assert "not valid UTF-8" in broken


def test_texts_and_pairs_are_labelled_as_by_the_pipeline_on_a_microcontroller(tmp_path):
    repositories.text_classifier(tmp_path)
    library = rushlight.build(f"hf:{tmp_path}", task="classify", target=runnable("cortex-m4"))
    pipeline = hf.pipeline("text-classification", str(tmp_path), top_k=None, truncation=True)
    assert_same_labels(library.classify(PROSE), pipeline([PROSE])[0])
    for pair in [(PROSE[:first], PROSE[99:][:second]) for first in (9, 60, 90) for second in (0, 9, 60, 200)]:
        assert_same_labels(library.classify(pair), pipeline([{"text": pair[0], "text_pair": pair[1]}])[0])


@pytest.mark.filterwarnings("ignore:.*channel dimension")
def test_an_image_of_any_size_is_labelled_as_by_the_pipeline(tmp_path, cli):
    repositories.image_classifier(tmp_path)
    library = rushlight.build(f"hf:{tmp_path}", task="auto", out=(out := tmp_path / "out"))
    pipeline = hf.pipeline("image-classification", str(tmp_path))
    for height, width in [(1, 1), (24, 24), (25, 300), (480, 37), (7, 5), (97, 64), (16_384, 30)]:
        image = made_up_image(height, width)
        assert_same_labels(library.classify(image), pipeline(Image.fromarray(image)))
    image = made_up_image(50, 70)
    with_alpha = np.dstack([image, image[..., 0]])
    assert library.classify(with_alpha) == library.classify(image) == library.classify(Image.fromarray(image))
    for wrong, message in (
        (image / 255, "not float64"),
        (image[:0], "70 by 0"),
        (np.zeros((1, 16_385, 3), np.uint8), "16385"),
    ):
        with pytest.raises(rushlight.Error, match=message):
            library.classify(wrong)

    upright = Image.fromarray(image)
    upright.save(tmp_path / "a.ppm")
    (exif := Image.Exif())[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    assert library.classify(Image.open(tmp_path / "turned.png")) == library.classify(image)
    assert cli("run", out, "--image", tmp_path / "turned.png").out == in_c(out, tmp_path / "a.ppm")
    Image.fromarray(image[..., 0]).save(tmp_path / "grey.png")
    Image.fromarray(image[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert cli("run", out, "--image", tmp_path / "deep.png") == cli("run", out, "--image", tmp_path / "grey.png")
    cli("run", out, "--image", tmp_path / "config.json").assert_failed("config.json cannot be read as an image")

    rushlight.build(f"hf:{tmp_path}", task="auto", out=out, target=runnable("wasm32"))
    padded = np.pad(with_alpha.reshape(50, -1), ((0, 0), (0, 5))).ravel().tolist()
    found = in_node(
        out,
        "model.classify({ data: Uint8Array.from(data), width: 70, height: 50, channels: 4, stride: 285 })",
        data=padded,
    )
    assert_same_labels(library.classify(image), found)


class EvenCrop(hf.BitImageProcessorPil):
    """As torchvision crops."""

    def center_crop(self, image, size, **options):
        top, left = (round((side - 9) / 2) for side in image.shape[1:])
        return image[:, top : top + 9, left : left + 9]


@pytest.mark.filterwarnings("ignore:.*channel dimension")
def test_another_processor_is_followed(tmp_path, monkeypatch):
    repositories.image_classifier(tmp_path)
    processor = EvenCrop(size={"shortest_edge": 13}, resample=Image.Resampling.NEAREST)
    monkeypatch.setattr("rushlight.tasks.images.processor_of", lambda *_, **__: processor)
    library = rushlight.build(f"hf:{tmp_path}", task="classify")
    pipeline = hf.pipeline("image-classification", str(tmp_path), image_processor=processor)
    for image in (made_up_image(*sides) for side in range(30, 90, 3) for sides in ((39, side), (side, 40))):
        assert_same_labels(library.classify(image), pipeline(Image.fromarray(image)))
    logits = torch.tensor([each for _, each in library.classify(image, logits=True)])
    assert_close(logits.softmax(0), torch.tensor([each for _, each in library.classify(image)]))


def test_a_setting_that_embed_lacks_is_refused(tmp_path):
    repositories.sentence_encoder(tmp_path)
    (tmp_path / "sentence_bert_config.json").write_text('{"processing_kwargs": {"text": {"max_length": 9}}}')
    assert "sets processing_kwargs in" in refusal(f"hf:{tmp_path}", task="embed")


def test_a_task_is_refused_with_its_reason(encoder):
    name = f"hf:{encoder[0]}"
    assert "is made for the task embed" in refusal(name, task="generate")
    assert "there is no task 'summarize'" in refusal(name, task="summarize")
    assert "can be built for 512 tokens" in refusal(name, task="embed", context=513)
    assert "belong to a task" in refusal(name, context=64)
    assert "takes no shapes" in refusal(name, torch.ones(1), task="embed")
    assert "give the model as hf:NAME" in refusal(torch.nn.ReLU(), task="embed")


def test_without_a_task_the_build_names_it(encoder, cli, tmp_path):
    assert "has the task embed" in cli("build", f"hf:{encoder[0]}", "-o", tmp_path).err
    cli("run", tmp_path, "--text", "a").assert_failed("a model alone, with no task")
