"""Published files give ONNX Runtime's answers on real text and sound. `make onnx` runs these."""

import json
import subprocess
from difflib import SequenceMatcher
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import soxr
from checks import assert_close, require
from huggingface_hub import hf_hub_download
from onnx_models.support import expected, session_of
from product.support import output_of
from transformers import AutoTokenizer

import rushlight
from rushlight.loader.tasks.files import read_sound
from rushlight.tasks.samples import PROSE

pytestmark = pytest.mark.pretrained
SENTENCE = "The small lamp burns all through the night."


@pytest.mark.parametrize("file", ["model", "model_quantized"])
def test_minilm_at_any_length(file, tmp_path, cli):
    path = hf_hub_download(name := "Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")
    assert cli("build", path, "-o", tmp_path, "--dynamic", "0=2", "--dynamic", "1=256").status == 0
    for texts in (["a"], [SENTENCE, PROSE[:300]], [PROSE]):
        inputs = AutoTokenizer.from_pretrained(name)(
            texts, padding=True, return_tensors="np", return_token_type_ids=True
        )
        found = rushlight.load(tmp_path)(**inputs)["last_hidden_state"]
        (wanted,) = session_of(path).run(None, dict(inputs))
        if file == "model":
            assert_close(found, wanted)
        else:  # Values that lie midway round either way, and that grows.
            assert np.vdot(found, wanted) / np.linalg.norm(found) / np.linalg.norm(wanted) > 0.99


def test_silero_streams(tmp_path, cli):
    path = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    assert cli("build", path, "-o", tmp_path, "--shape", "input=1x576", "--shape", "state=2x1x128").status == 0
    output_of(require("espeak-ng"), "-w", tmp_path / "a.wav", SENTENCE)
    sound, library, session = np.pad(read_sound(tmp_path / "a.wav"), 16000), rushlight.load(tmp_path), session_of(path)
    ours = theirs = np.zeros((2, 1, 128), np.float32)
    chances = []
    for chunk in np.lib.stride_tricks.sliding_window_view(sound, 576)[::512, None]:
        chance, ours = library(chunk, ours, np.array(16000)).values()
        wanted, theirs = session.run(None, {"input": chunk, "state": theirs, "sr": np.array(16000)})
        chances.append((chance.item(), wanted.item()))
    found, wanted = np.array(chances).T
    assert_close(found, wanted)
    assert found[:20].max() < 0.1 and found.max() > 0.9


@pytest.mark.parametrize("voice", ["en_US/ljspeech/medium/en_US-ljspeech-medium", "en_GB/cori/high/en_GB-cori-high"])
def test_piper_speaks_from_c(voice, tmp_path, cli):
    path, settings = (hf_hub_download("rhasspy/piper-voices", f"en/{voice}.onnx{each}") for each in ("", ".json"))
    flags = "--name voice --shape input_lengths=1 --dynamic phonemes=400 --dynamic output:3=441000"
    assert cli("build", path, "-o", tmp_path, *flags.split()).status == 0
    example = Path(__file__).parents[2] / "examples/speech/speak.c"
    output_of("cc", "-Wall", "-Werror", example, "-I.", "libvoice.a", "-o", "speak", folder=tmp_path)
    numbers = json.loads(Path(settings).read_text())["phoneme_id_map"]
    phonemes = output_of(require("espeak-ng"), "-q", "--ipa", "-v", "en-us", SENTENCE).strip()
    ids = [each for phoneme in f"^{phonemes}." for each in (*numbers[phoneme], 0)] + numbers["$"]

    def spoken(noise):
        command, text = ["./speak", "voice.weights", str(noise)], " ".join(map(str, ids)).encode()
        done = subprocess.run(command, input=text, cwd=tmp_path, capture_output=True, check=True)
        return np.frombuffer(done.stdout, np.int16).astype(np.float32) / 32767

    (quiet,) = expected(path, inputs := [np.array([ids]), np.array([len(ids)]), np.float32([0, 1, 0])])
    assert_close(rushlight.load(tmp_path)(*inputs)["output"], quiet)
    assert spoken(0) == pytest.approx(quiet.ravel(), abs=2 / 32767)
    heard = rushlight.build("hf:openai/whisper-tiny", task="transcribe").transcribe(
        soxr.resample(spoken(1), 22050, 16000)
    )
    assert SequenceMatcher(None, heard, SENTENCE).ratio() > 0.7, heard  # The smallest Whisper mishears some words.
