"""The chat example, on a tiny model of the same kind with a vocabulary of its own."""

from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

QUESTIONS = ["It's 12 o'clock,  isn't it?! " * 12, 'A café "*/ \\"\tthere ']
TEMPLATE = (
    "<start>system<end>\n{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)


def tiny_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    splits = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence(splits), decoders.ByteLevel()
    options = {"special_tokens": ["<start>", "<end>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    tokenizer.train_from_iterator(QUESTIONS, trainers.BpeTrainer(vocab_size=280, **options))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", chat_template=TEMPLATE)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_c_program_has_the_same_conversation_as_transformers(tmp_path, monkeypatch, capfdbinary):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "chat")
    from compare_chat import in_c, in_transformers
    from compile_chat import build_chat

    torch.manual_seed(0)
    tokenizer = tiny_tokenizer()
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, initializer_range=0.2, **sizes)
    model = LlamaForCausalLM(config)
    build_chat(model, tokenizer, tmp_path)
    tokens = in_c(tmp_path, QUESTIONS).tokens
    assert tokens == in_transformers(model, tokenizer, QUESTIONS).tokens
    assert len(set(tokens)) > 60
