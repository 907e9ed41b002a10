import copy
import inspect
import json
import sys
import warnings

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from rushlight.capture.hub.provenance import Provenance
from rushlight.capture.sources import open_source
from rushlight.errors import Error, Note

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


def edit_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def edit_weights(folder, without=(), added=()):
    weights = {
        key: value for key, value in load_file(folder / "model.safetensors").items() if not key.startswith(without)
    }
    save_file(weights | {key: torch.ones(2) for key in added}, folder / "model.safetensors", {"format": "pt"})


def assert_is_built_as(model, folder, outputs):
    source = open_source(f"hf:{folder}")
    expected = model.eval()(**dict(zip(shapes_of(source), source.args, strict=True)))
    torch.testing.assert_close(source.model(*source.args), {name: expected[name] for name in outputs}, rtol=0, atol=0)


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
        ({"auto_map": {"AutoConfig": "own.Config"}}, "AutoConfig to own.Config"),
        ({"auto_map": {"AutoModelForSequenceClassification": "own.Own"}}, "Classification to own.Own"),
        ({"architectures": None, "auto_map": {"AutoModel": "other/repo--own.Own"}}, "AutoModel to other/repo--own.Own"),
        ({"text_config": {"model_type": "bert", "auto_map": {"AutoModel": "own.Own"}}}, "AutoModel to own.Own"),
        ({"text_config": {"model_type": "bert", "quantization_config": {"bits": 4}}}, "already quantized"),
        ({"architectures": ["pipeline"]}, "never runs a repository's own"),
        ({"quantization_config": {"quant_method": "gptq"}}, "already quantized"),
    ],
)
def test_a_repository_runs_no_code(tmp_path, changes, message):
    spec = save(tmp_path, "bert")
    edit_config(tmp_path, **changes)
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


@pytest.mark.parametrize("package", ["timm", "sentencepiece"])
@pytest.mark.parametrize("method", ["__init__", "forward"])
def test_a_package_that_the_model_needs_is_named_whole(tmp_path, monkeypatch, package, method):
    spec, backends = save(tmp_path, "vit"), hf.utils.import_utils.BACKENDS_MAPPING
    advice = backends[package][1]
    monkeypatch.setitem(backends, package, (lambda: False, advice))

    def require(self, pixel_values):
        hf.utils.requires_backends(self, [package])

    monkeypatch.setattr(hf.ViTForImageClassification, method, require)
    with pytest.raises(Error) as refusal:
        open_source(spec)
    assert str(refusal.value).endswith(" ".join(advice.format("ViTForImageClassification").split()))
    assert "network" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("bert", "classifier.weight"),
        ("bert", "bert.pooler.dense.bias"),
        ("roberta", "encoder.layer.0.output.LayerNorm.bias"),
        ("gpt2", "transformer.wte.weight"),
        ("clip", "logit_scale"),
    ],
)
def test_a_missing_weight_is_refused_by_name(tmp_path, name, prefix):
    spec = save(tmp_path, name)
    edit_weights(tmp_path, without=prefix)
    with pytest.raises(Error, match=f"lacks weights.*{prefix}"):
        open_source(spec)


def test_missing_statistics_are_refused_and_a_missing_counter_is_not(tmp_path):
    model = hf.ResNetModel(hf.ResNetConfig(embedding_size=2, hidden_sizes=[4], depths=[1], image_size=8))
    model.save_pretrained(tmp_path)
    edit_weights(tmp_path, without="embedder.embedder.normalization.num_batches_tracked")
    assert_is_built_as(model, tmp_path, ["last_hidden_state", "pooler_output"])
    edit_weights(tmp_path, without="embedder.embedder.normalization.running_var")
    with pytest.raises(Error, match=r"needs: embedder\.embedder\.normalization\.running_var\. "):
        open_source(f"hf:{tmp_path}")


def test_a_weight_that_only_training_reads_may_be_missing(tmp_path):
    (model := CASES["wav2vec2"][0]()).save_pretrained(tmp_path)
    edit_weights(tmp_path, without="wav2vec2.masked_spec_embed")
    assert_is_built_as(model, tmp_path, ["logits"])


def test_a_missing_pooler_takes_only_its_output_away(tmp_path):
    (model := hf.BertModel(hf.BertConfig(**TEXT), add_pooling_layer=False)).save_pretrained(tmp_path)
    with pytest.warns(Note, match=r"without pooler_output, as it lacks pooler\.dense\.bias, pooler\.dense\.weight"):
        assert_is_built_as(model, tmp_path, ["last_hidden_state"])


def test_a_weight_is_followed_through_views_choices_and_python():
    weight, x = torch.ones(2), torch.ones(2)
    with Provenance({"weight": weight}) as provenance:
        written, apart = x.clone(), x + 1
        written[:1].copy_(weight[1:])
        assert provenance.of(written) == provenance.of(x[weight.argmax(0, keepdim=True)]) == {"weight"}
        assert provenance.of(apart) == set()
        assert provenance.of(x * weight[0].item()) == {"weight"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vocab_size": 60}, "word_embeddings.weight is 50x8 and should be 60x8"),
        ({"num_hidden_layers": 2}, r"lacks weights.*bert\.encoder\.layer\.1\..* and 10 more"),
        ({"num_hidden_layers": 0}, r"no place: bert\.encoder\.layer\.0\."),
        ({"architectures": None}, "a head that BertModel would drop: classifier.bias, classifier.weight"),
        ({"architectures": ["BertModel"]}, "a head that BertModel would drop: classifier.bias"),
        ({"architectures": ["BertForQuestionAnswering"]}, "lacks weights.*qa_outputs.weight"),
    ],
)
@pytest.mark.filterwarnings("ignore::rushlight.errors.Note")
def test_a_config_that_disagrees_with_the_weights_is_refused(tmp_path, changes, message):
    spec = save(tmp_path, "bert")
    edit_config(tmp_path, **changes)
    with pytest.raises(Error, match=message):
        open_source(spec)


@pytest.mark.parametrize(
    ("kind", "outputs"), [("BertForMaskedLM", ["logits"]), ("BertModel", ["last_hidden_state", "pooler_output"])]
)
def test_a_pretraining_head_is_left_out_with_a_note(tmp_path, kind, outputs):
    hf.BertForPreTraining(hf.BertConfig(**TEXT)).save_pretrained(tmp_path)
    edit_config(tmp_path, architectures=[kind])
    with pytest.warns(Note, match=f"built as {kind}, without the head cls"):
        assert_is_built_as(getattr(hf, kind).from_pretrained(tmp_path), tmp_path, outputs)


def test_old_constants_and_a_tokenizer_of_its_own_change_nothing(tmp_path):
    (model := CASES["gpt2"][0]()).save_pretrained(tmp_path)
    edit_weights(tmp_path, added=["transformer.h.0.attn.masked_bias"])
    edit_config(tmp_path, auto_map={"AutoTokenizer": ["own.Tokenizer", None]})
    with warnings.catch_warnings(action="error", category=Note):
        assert_is_built_as(model, tmp_path, ["logits"])


def test_the_model_type_picks_the_family(tmp_path):
    (model := CASES["roberta"][0]()).save_pretrained(tmp_path)
    edit_config(tmp_path, architectures=["BertModel"])  # It takes the same weights, and counts positions otherwise.
    assert_is_built_as(model, tmp_path, ["last_hidden_state", "pooler_output"])


def test_an_adapter_is_refused(tmp_path):
    spec = save(tmp_path, "bert")
    edit_weights(tmp_path, added=["bert.encoder.layer.0.attention.self.query.lora_A.weight"])
    with pytest.raises(Error, match=r"no place: .*query\.lora_A"):
        open_source(spec)
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(Error, match="PEFT adapter"):
        open_source(spec)
    (tmp_path / "config.json").unlink()
    with pytest.raises(Error, match="PEFT adapter"):
        open_source(spec)


def test_the_stages_after_a_sentence_transformer_get_a_note(tmp_path):
    spec = save(tmp_path, "roberta")
    stages = [{"type": f"sentence_transformers.models.{stage}"} for stage in ("Transformer", "Pooling", "Dense")]
    (tmp_path / "modules.json").write_text(json.dumps(stages))
    with pytest.warns(Note, match="adds to the transformer: Pooling, Dense"):
        open_source(spec)


class TimmNet(torch.nn.Module):
    """Stands in for what timm makes."""

    def __init__(self, num_classes):
        super().__init__()
        self.stem = torch.nn.Conv2d(1, 4, (6, 10))
        self.fc = torch.nn.Linear(4, num_classes) if num_classes else torch.nn.Identity()

    def forward_features(self, x):
        return self.stem(x)

    def forward_head(self, features):
        return self.fc(features.flatten(1))

    def forward(self, x):
        return self.forward_head(self.forward_features(x))


@pytest.mark.parametrize(("classes", "output"), [(3, "logits"), (0, "pooler_output")])
def test_a_timm_model_keeps_its_classifier_and_input_size(tmp_path, monkeypatch, classes, output):
    wrapper = "transformers.models.timm_wrapper.modeling_timm_wrapper"
    monkeypatch.setattr(f"{wrapper}.requires_backends", lambda *_: None)
    monkeypatch.setattr(
        f"{wrapper}._create_timm_model_with_error_handling", lambda config, num_classes, **_: TimmNet(num_classes)
    )
    model = TimmNet(classes)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    config = {
        "num_classes": classes,
        "label_names": list("abc"[:classes]),
        "pretrained_cfg": {"input_size": [1, 6, 10]},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    source = open_source(f"hf:{tmp_path}")
    assert shapes_of(source) == {"pixel_values": (1, 1, 6, 10)}
    torch.testing.assert_close(source.model(*source.args)[output], model(*source.args))
