"""Compiles a small language model with its key-value cache, and chat.c around it. Needs the `hf` extra and `cc`.

An argument such as `int4` quantizes it.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export import Dim
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase, StaticCache
from transformers.convert_slow_tokenizer import bytes_to_unicode

import rushlight

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = Path("build/chat")
CONTEXT = 1024  # tokens in the cache
CHUNK = 128  # the most tokens in one call of prefill


class Cached(nn.Module):
    """The cache's tensors change in place, so they become the library's state."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model, config = model, model.config
        self.cache = StaticCache(config, max_cache_len=CONTEXT)
        self.cache.early_initialization(1, config.num_key_value_heads, config.head_dim, torch.float32, model.device)

    def forward(self, tokens: Tensor) -> Tensor:
        """Appends the tokens to the cache, and scores each word that might come next."""
        # The cache goes by position, as its keyword differs between releases of transformers.
        return self.model(tokens[None], None, None, self.cache, logits_to_keep=1).logits[0, 0]


def compile_model(
    model: PreTrainedModel, folder: Path, quantize: str | None = None, calibration: object = None
) -> None:
    rushlight.build(
        Cached(model).eval(),
        out=folder,
        name="lm",
        entries={"prefill": torch.arange(16), "decode": torch.tensor([1])},
        dynamic_shapes={"prefill": [{0: Dim("count", max=CHUNK)}]},
        quantize=quantize,
        calibration=calibration,
    )


def vocabulary_in_c(tokenizer: PreTrainedTokenizerBase) -> str:
    """Each token's bytes, and the tokens that the chat template puts around what the user says."""
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    special = set(tokenizer.added_tokens_decoder)
    words = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    spelled = ["" if id in special else "".join(f"\\{byte_of[c]:o}" for c in word) for id, word in enumerate(words)]
    rows = ",\n".join(f'{{{word.count(chr(92))}, "{word}"}}' for word in spelled)

    turns = [{"role": role, "content": "@"} for role in ("user", "assistant", "user")]
    opening, closing, between, _ = tokenizer.apply_chat_template(turns, tokenize=False).split("@")
    lines = [f"static const struct {{ size_t length; const char *bytes; }} WORDS[] = {{\n{rows}}};"]
    for name, text in {"OPENING": opening, "CLOSING": closing, "BETWEEN": between}.items():
        lines.append(f"static const int64_t {name}[] = {{{', '.join(map(str, tokenizer.encode(text)))}}};")
    return "\n".join([*lines, f"enum {{ END = {tokenizer.eos_token_id}, CONTEXT = {CONTEXT}, CHUNK = {CHUNK} }};\n"])


def build_chat(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path, quantize: str | None = None
) -> None:
    compile_model(model, folder, quantize)
    (folder / "vocabulary.h").write_text(vocabulary_in_c(tokenizer))
    shutil.copy(Path(__file__).with_name("chat.c"), folder)
    subprocess.run(["cc", "-O1", "-Wall", "-Wextra", "chat.c", "liblm.a", "-o", "chat"], cwd=folder, check=True)


def pretrained() -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    return AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32), AutoTokenizer.from_pretrained(NAME)


if __name__ == "__main__":
    build_chat(*pretrained(), FOLDER, *sys.argv[1:2])
    print(f"The model's code is {(FOLDER / 'liblm.so').stat().st_size / 1000:.0f} KB. To talk: cd {FOLDER} && ./chat")
