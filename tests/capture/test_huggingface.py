import copy
import inspect
import json
import sys

import pytest
import torch
import transformers as hf

from rushlight.capture.sources import open_source
from rushlight.errors import Error

LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
TEXT = {**LAYERS, "vocab_size": 50, "max_position_embeddings": 16}
VISION = {**LAYERS, "image_size": 8, "patch_size": 4}
TOKENS = {"bos_token_id": 1, "eos_token_id": 3, "pad_token_id": 0}
SEQ2SEQ = {"vocab_size": 50, "d_model": 12, "encoder_layers": 1, "decoder_layers": 1, "decoder_start_token_id": 1}
WAVEFORM = {"conv_dim": [4], "conv_stride": [400], "conv_kernel": [400], "num_conv_pos_embedding_groups": 2}


def text(length):
    return {"input_ids": (1, length), "attention_mask": (1, length)}


CASES = {
    "bert": (lambda: hf.BertForSequenceClassification(hf.BertConfig(**TEXT)), text(16), "logits"),
    "roberta": (lambda: hf.RobertaModel(hf.RobertaConfig(**TEXT)), text(14), "last_hidden_state"),
    "gpt2": (
        lambda: hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=50, n_embd=8, n_layer=1, n_head=2, **TOKENS)),
        text(128),
        "logits",
    ),
    "t5": (
        lambda: hf.T5ForConditionalGeneration(hf.T5Config(vocab_size=50, d_model=8, d_kv=2, d_ff=8, num_layers=1)),
        text(128) | {"decoder_input_ids": (1, 128)},
        "logits",
    ),
    "vit": (lambda: hf.ViTForImageClassification(hf.ViTConfig(**VISION)), {"pixel_values": (1, 3, 8, 8)}, "logits"),
    "whisper": (
        lambda: hf.WhisperForConditionalGeneration(
            hf.WhisperConfig(**SEQ2SEQ, **TOKENS, num_mel_bins=4, max_source_positions=5, max_target_positions=6)
        ),
        {"input_features": (1, 4, 10), "decoder_input_ids": (1, 6)},
        "logits",
    ),
    "wav2vec2": (
        lambda: hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**LAYERS, **WAVEFORM)),
        {"input_values": (1, 16000)},
        "logits",
    ),
    "clip": (
        lambda: hf.CLIPModel(hf.CLIPConfig(text_config=TEXT | TOKENS, vision_config=VISION)),
        text(16) | {"pixel_values": (1, 3, 8, 8)},
        "logits_per_image",
    ),
}


def save(folder, name):
    CASES[name][0]().to(torch.bfloat16).save_pretrained(folder)
    return f"hf:{folder}"


def shapes_of(source):
    names = inspect.signature(source.model.forward).parameters
    return {name: tuple(tensor.shape) for name, tensor in zip(names, source.args, strict=True)}


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_model_exports(tmp_path, name):
    _, shapes, first_output = CASES[name]
    source = open_source(save(tmp_path, name))
    assert shapes_of(source) == shapes
    assert not any(module.training for module in source.model.modules())
    assert {weight.dtype for weight in source.model.parameters()} == {torch.float32}

    program = torch.export.export(source.model, source.args)
    assert program.graph_signature.user_inputs == tuple(shapes)
    outputs = program.module()(*source.args)
    assert type(outputs) is dict and next(iter(outputs)) == first_output
    assert "past_key_values" not in outputs
    torch.testing.assert_close(outputs, copy.deepcopy(source.model)(**dict(zip(shapes, source.args, strict=True))))


def test_inputs_are_seeded_and_padded_and_leave_the_global_seed_alone(tmp_path):
    spec = save(tmp_path, "bert")
    state = torch.get_rng_state()
    first, second = open_source(spec), open_source(spec)
    torch.testing.assert_close(first.args, second.args)
    assert first.args[1].tolist() == [[1] * 12 + [0] * 4]
    assert torch.equal(state, torch.get_rng_state())


def test_a_shape_carries_over_to_the_mask_and_the_batch(tmp_path):
    source = open_source(save(tmp_path, "t5"), {"input_ids": (2, 5)})
    assert shapes_of(source) == {"input_ids": (2, 5), "attention_mask": (2, 5), "decoder_input_ids": (2, 128)}


def test_token_types_are_an_input_on_request(tmp_path):
    source = open_source(save(tmp_path, "bert"), {"token_type_ids": (1, 5)})
    assert shapes_of(source) == text(5) | {"token_type_ids": (1, 5)}


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"ids": (1, 4)}, "no input 'ids'.*input_ids, attention_mask"),
        ({"input_ids": (4,)}, "input_ids has 2 dimensions"),
        ({"input_ids": (1, 4), "attention_mask": (1, 5)}, "must have one shape"),
        ({"input_ids": (1, 17)}, "does not run on input_ids=1x17"),
    ],
)
def test_bad_shapes_are_refused(tmp_path, shapes, message):
    with pytest.raises(Error, match=message):
        open_source(save(tmp_path, "bert"), shapes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "never runs a repository's own"),
        ({"architectures": ["Own"], "auto_map": {"AutoModel": "own.Own"}}, "never runs a repository's own"),
        ({"architectures": ["pipeline"]}, "never runs a repository's own"),
        ({"quantization_config": {"quant_method": "gptq"}}, "already quantized"),
    ],
)
def test_a_repository_runs_no_code(tmp_path, changes, message):
    spec, config = save(tmp_path, "bert"), tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(Error, match=message):
        open_source(spec)
    assert not (tmp_path / "ran").exists()


def test_an_incomplete_folder_is_refused(tmp_path):
    with pytest.raises(Error, match=r"config\.json"):
        open_source(f"hf:{tmp_path}")
    hf.BertConfig(**TEXT).save_pretrained(tmp_path)
    with pytest.raises(Error, match=r"Cannot load.*model\.safetensors"):
        open_source(f"hf:{tmp_path}")


def test_a_missing_package_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(Error, match="pip install transformers"):
        open_source("hf:owner/name")
