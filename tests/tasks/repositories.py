"""Tiny repositories with random weights, and tokenizers that are trained here."""

import json
import struct
import unicodedata
from functools import cache

import torch
import transformers as hf
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from rushlight.tasks.samples import PROSE
from rushlight.tasks.tokenizer.check import hard_texts

CORPUS = [PROSE, *hard_texts(count=150, seed=99)]
LAYERS = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 32}
LAYERS["initializer_range"] = 0.3
CHAT = (
    "{% for m in messages %}{% if loop.first and m.role != 'system' %}<start>system\nBe brief.<end>\n{% endif %}"
    "<start>{{ m.role }}\n{% if m.role == 'assistant' and '</think>' in m.content %}"
    "{{ m.content.split('</think>')[-1].lstrip('\n').rstrip() }}{% else %}{{ m.content | trim }}{% endif %}"
    "<end>\n{% endfor %}<start>assistant\n"
)
WORDS = r"(?i:'s|'t|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def trained(model, trainer, normalizer=None, pre_tokenizer=None, decoder=None):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, pre_tokenizer, decoder
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def edited(tokenizer, change):
    spec = json.loads(tokenizer.to_str())
    change(spec["model"])
    return Tokenizer.from_str(json.dumps(spec))


def wordpiece(normalizer=None, pre_tokenizer=None):
    """Its vocabulary is not trained, since that trainer's differs from run to run."""
    letters = sorted(set("".join(CORPUS[:40]).lower()))
    words = [each for word in PROSE.lower().split() for each in (word, word[:2], f"##{word[-2:]}")]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{each}" for each in letters), *words])
    model = models.WordPiece(
        {each: id for id, each in enumerate(tokens)}, unk_token="[UNK]", max_input_chars_per_word=12
    )
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.decoder = normalizer or normalizers.BertNormalizer(), decoders.WordPiece()
    tokenizer.pre_tokenizer = pre_tokenizer or pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens([*tokens][:4])
    return tokenizer


def byte_level(*splits, normalizer=None, **options):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=["<start>", "<end>"], initial_alphabet=alphabet)
    last = pre_tokenizers.ByteLevel(**{"add_prefix_space": False} | options)
    return trained(models.BPE(), trainer, normalizer, pre_tokenizers.Sequence([*splits, last]), decoders.ByteLevel())


def unigram(normalizer=None, pre_tokenizer=None, has_bytes=False):
    """Scores are few, so that ways to cut a word often tie."""
    text = "".join(CORPUS[:30]).replace(" ", "▁")
    pieces = dict.fromkeys(text[at : at + 1 + at % 4] for at in range(len(text)))
    vocabulary = [
        ("<pad>", 0),
        ("</s>", 0),
        ("<unk>", 0),
        *((each, -2.1 - at % 3 * 0.7) for at, each in enumerate(pieces)),
    ]
    tokenizer = Tokenizer(
        models.Unigram(vocabulary + [(f"<0x{each:02X}>", 0) for each in range(256 * has_bytes)], 2, has_bytes)
    )
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer or pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Sequence([*[decoders.ByteFallback()] * has_bytes, decoders.Metaspace()])
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)])
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>"])
    return tokenizer


def with_byte_fallback(pre_tokenizer=None, normalizer=None):
    """As Llama 2's."""
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    trainer = trainers.BpeTrainer(vocab_size=1500, special_tokens=["<unk>", "<s>"])
    tokenizer = trained(models.BPE(unk_token="<unk>"), trainer, normalizer, pre_tokenizer, decoders.Sequence(steps))

    def add_bytes(model):
        model["vocab"] |= {f"<0x{each:02X}>": len(model["vocab"]) + each for each in range(256)}
        model["byte_fallback"] = model["fuse_unk"] = True

    return edited(tokenizer, add_bytes)


@cache
def precompiled():
    """NFKC in SentencePiece's format, as a double array in which each node has a block of 256 units."""
    singles = [*map(chr, (*range(0xA0, 0x180), 0x340, 0x958, 0x2122, 0x212B, 0x3000, 0x3316, 0xFB01, 0xFDFA))]
    keys = {each: unicodedata.normalize("NFKC", each) for each in (*singles, "e\u0301", "a\u0323")}
    keys = {old.encode(): new.encode() for old, new in (keys | {"\r": " ", "\x01": ""}).items() if old != new}
    nodes = {each: 256 * at for at, each in enumerate(sorted({key[:end] for key in keys for end in range(5)}), 1)}
    units, texts = [nodes[b""] << 10] + [0] * (256 * len(nodes) + 255), b""
    for node, block in nodes.items():
        if node:
            place = nodes[node[:-1]] ^ node[-1]
            units[place] = (place ^ block) << 10 | (node in keys) << 8 | node[-1]
        if node in keys:
            units[block], texts = 1 << 31 | len(texts), texts + keys[node] + b"\0"
    return normalizers.Precompiled(struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + texts)


def wrapped(tokenizer, **options):
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **options)


def saved(folder, model_class, config, *others, **generation):
    torch.manual_seed(0)
    model = model_class(config).eval().requires_grad_(False)
    for name, value in generation.items():
        setattr(model.generation_config, name, value)
        model.generation_config._from_model_config = False
    for each in (model, *others):
        each.save_pretrained(folder)
    return model


def sentence_encoder(folder):
    """Two kinds of pooling, a dense layer and a prompt. It returns what gives the right embedding."""
    tokenizer, torch_dense = wrapped(wordpiece()), torch.nn.Linear(48, 10).requires_grad_(False)
    model = saved(folder, hf.BertModel, hf.BertConfig(vocab_size=len(tokenizer), **LAYERS), tokenizer)
    kinds = enumerate(["Transformer", "Pooling", "Dense", "Normalize"])
    files = {
        "modules.json": [
            {"path": kind * bool(at), "type": f"sentence_transformers.models.{kind}"} for at, kind in kinds
        ],
        "sentence_bert_config.json": {"max_seq_length": 40},
        "config_sentence_transformers.json": {
            "prompts": {"query": "the: "},
            "default_prompt_name": "query",
            "truncate_dim": 9,
        },
        "Pooling/config.json": {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True},
        "Dense/config.json": {
            "in_features": 48,
            "out_features": 10,
            "activation_function": "torch.nn.modules.activation.Tanh",
        },
    }
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(contents))
    save_file(
        {f"linear.{key}": each for key, each in torch_dense.state_dict().items()}, folder / "Dense/model.safetensors"
    )

    def embed(text):
        tokens = model(**tokenizer(f"the: {text}", truncation=True, max_length=40, return_tensors="pt"))[0][0]
        return torch.nn.functional.normalize(torch_dense(torch.cat([tokens[0], tokens.mean(0)])).tanh(), dim=0)[:9]

    return embed


def text_classifier(folder):
    tokenizer = wrapped(wordpiece(), model_max_length=21, model_input_names=["input_ids", "token_type_ids"])
    labels = {0: 'so "*/ \\ good', 1: "NAME", 2: "naïve"}
    saved(
        folder,
        hf.BertForSequenceClassification,
        hf.BertConfig(vocab_size=len(tokenizer), id2label=labels, **LAYERS),
        tokenizer,
    )


def image_classifier(folder):
    config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], num_labels=4)
    saved(folder, hf.ResNetForImageClassification, config, hf.ConvNextImageProcessorPil(size={"shortest_edge": 21}))


def chat_model(folder, **generation):
    split = pre_tokenizers.Split(Regex(WORDS), "isolated")
    tokenizer = wrapped(byte_level(split, use_regex=False), eos_token="<end>", chat_template=CHAT)
    config = hf.LlamaConfig(
        vocab_size=len(tokenizer) + 3, num_key_value_heads=2, bos_token_id=0, eos_token_id=1, **LAYERS
    )
    return saved(folder, hf.LlamaForCausalLM, config, tokenizer, **generation), tokenizer


def translator(folder):
    tokenizer = wrapped(unigram(), eos_token="</s>", clean_up_tokenization_spaces=True)
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 4, "num_decoder_layers": 3, "num_heads": 2}
    config = hf.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, initializer_factor=1.5, **sizes)
    rules = {"no_repeat_ngram_size": 2, "forced_bos_token_id": 7, "forced_eos_token_id": 1, "min_length": 4}
    return saved(folder, hf.T5ForConditionalGeneration, config, tokenizer, **rules), tokenizer


def whisper(folder):
    """Its window is two seconds."""
    backend, names = (
        byte_level(),
        ["endoftext", "startoftranscript", "en", "de", "translate", "transcribe", "notimestamps"],
    )
    backend.add_special_tokens([f"<|{each}|>" for each in names])
    backend.add_tokens([f"<|{each / 50:.2f}|>" for each in range(101)])
    ids = {each: backend.token_to_id(f"<|{each}|>") for each in names}
    tokenizer, end = wrapped(backend, eos_token="<|endoftext|>"), ids["endoftext"]
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    sizes |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "num_mel_bins": 10, "init_std": 0.5}
    tokens = {
        "bos_token_id": end,
        "eos_token_id": end,
        "pad_token_id": end,
        "decoder_start_token_id": ids["startoftranscript"],
    }
    config = hf.WhisperConfig(
        vocab_size=len(tokenizer), max_source_positions=100, max_target_positions=24, **sizes, **tokens
    )
    generation = {
        "lang_to_id": {f"<|{each}|>": ids[each] for each in ("en", "de")},
        "task_to_id": {each: ids[each] for each in ("translate", "transcribe")},
        **{"no_timestamps_token_id": ids["notimestamps"], "is_multilingual": True, "max_initial_timestamp_index": 20},
        **{"suppress_tokens": [0, 1, *range(end + 1, end + 6)], "begin_suppress_tokens": [end], "max_length": 24},
    }
    extractor = hf.WhisperFeatureExtractor(feature_size=10, chunk_length=2)
    return (
        saved(folder, hf.WhisperForConditionalGeneration, config, tokenizer, extractor, **generation),
        tokenizer,
        extractor,
    )


def letter_model(folder):
    (folder / "vocab.json").write_text(
        json.dumps({each: id for id, each in enumerate(["<pad>", "|", "A", "É", "<unk>"])})
    )
    tokenizer = hf.Wav2Vec2CTCTokenizer(folder / "vocab.json", bos_token=None, eos_token=None)
    frames = {"conv_dim": [6, 6], "conv_stride": [80, 4], "conv_kernel": [100, 4], "num_conv_pos_embeddings": 4}
    config = hf.Wav2Vec2Config(vocab_size=5, num_conv_pos_embedding_groups=2, **frames, **LAYERS)
    saved(folder, hf.Wav2Vec2ForCTC, config, tokenizer, hf.Wav2Vec2FeatureExtractor())
