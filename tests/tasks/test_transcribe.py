"""The task transcribe."""

import numpy as np
import pytest
import soundfile
import soxr
import transformers as hf
from targets.support import runnable
from tasks import repositories
from tasks.support import in_c, in_node

import rushlight
from rushlight.loader.tasks.files import read_sound
from rushlight.tasks.samples import made_up_sound
from rushlight.tasks.whisper import _features

pytestmark = pytest.mark.filterwarnings("ignore:.*mel filter")


def test_whisper_gives_the_segments_of_transformers(tmp_path):
    model, tokenizer, extractor = repositories.whisper(tmp_path)
    library = rushlight.build(f"hf:{tmp_path}", task="auto", out=(out := tmp_path / "out"), target=runnable("wasm32"))

    def spelled(ids):
        return tokenizer.decode([each for each in ids.tolist() if each < tokenizer.eos_token_id])

    for seconds, options in ((0.01, {}), (1.3, {"language": "de"}), (2, {"language": "en", "translate": True})):
        sound, task = made_up_sound(seconds), {"task": "translate"} if "translate" in options else {}
        expected = model.generate(**_features(extractor, sound), language=options.get("language"), **task)
        assert library.transcribe(sound, **options) == spelled(expected[0])
    for seconds in (1.1, 2.004, 5.2, 9.7):
        sound = made_up_sound(seconds) * np.linspace(0.01, 3, int(16_000 * seconds), dtype=np.float32) ** 3
        (segments,) = model.generate(**_features(extractor, sound), return_timestamps=True, return_segments=True)[
            "segments"
        ]
        expected = [
            (round(float(each["start"]), 3), round(float(each["end"]), 3), spelled(each["tokens"])) for each in segments
        ]
        found = library.transcribe(sound, timestamps=True)
        assert [each[:3] for each in found] == [each for each in expected if each[2]]
    assert len(found) > 5
    in_javascript = in_node(
        out, "model.transcribe(Float32Array.from(sound), { timestamps: true })", sound=sound.tolist()
    )
    assert in_javascript == [each._asdict() for each in found]
    assert library.transcribe(sound[:0]) == ""
    for call, message in {
        lambda: library.transcribe(sound, language="xx"): "no language 'xx': it has",
        lambda: library.transcribe(np.zeros(9, np.int16)): "floating-point values",
        lambda: library.transcribe(np.zeros((9, 2))): "one channel",
        lambda: library.transcribe(np.full(9, np.nan)): "NaN",
    }.items():
        with pytest.raises(rushlight.Error, match=message):
            call()


@pytest.mark.long
def test_letters_are_those_of_the_pipeline(tmp_path, cli):
    repositories.letter_model(tmp_path)
    library = rushlight.build(f"hf:{tmp_path}", task="transcribe", context=3, out=(out := tmp_path / "out"))
    pipeline = hf.pipeline("automatic-speech-recognition", str(tmp_path))
    for seconds in (0.05, 3, 3.01, 8.5):
        sound = made_up_sound(seconds)
        expected = pipeline(sound, chunk_length_s=3, return_timestamps="word")
        assert library.transcribe(sound) == expected["text"]
    words = [(each.text.strip(), (each.start, each.end)) for each in library.transcribe(sound, timestamps=True)]
    assert len(words) > 5
    assert words == [(each["text"], pytest.approx(each["timestamp"])) for each in expected["chunks"]]
    assert library.transcribe(sound[:0]) == ""
    assert library.transcribe(sound[:9]) == library.transcribe(np.pad(sound[:9], (0, 99)))

    sound.tofile(tmp_path / "sound.f32")
    soundfile.write(tmp_path / "sound.wav", sound, 16_000, "FLOAT")
    assert (
        in_c(out, tmp_path / "sound.f32")
        == cli("run", out, "--audio", tmp_path / "sound.wav").out
        == f"{expected['text']}\n"
    )


@pytest.mark.parametrize(
    ("rate", "kind", "suffix"), [(44_100, "PCM_16", "WAV"), (48_000, "PCM_24", "flac"), (8_000, "FLOAT", "wav")]
)
def test_a_recording_is_read_at_any_rate_and_in_stereo(rate, kind, suffix, tmp_path):
    tone = np.sin(np.arange(16_000) / 9, dtype=np.float32) * np.hanning(16_000).astype(np.float32) / 4
    stored = soxr.resample(tone, 16_000, rate)
    soundfile.write(path := tmp_path / f"tone.{suffix}", np.stack([stored * 1.5, stored * 0.5], 1), rate, kind)
    assert np.abs(read_sound(path) - tone).max() < 1e-3
