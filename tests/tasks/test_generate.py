"""The task generate."""

import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from product.support import output_of, refusal
from targets.support import runnable
from tasks import repositories
from tasks.support import WARNINGS, in_c, in_node

import rushlight
from rushlight.errors import Note
from rushlight.tasks.chat import chat_moves, rendered
from rushlight.tasks.samples import PROSE

CONTEXT, MIN_P = 300, 0.02


def greedy(model, ids, count, **options):
    mask = torch.ones(1, len(ids), dtype=torch.long)
    whole = model.generate(torch.tensor([ids]), attention_mask=mask, do_sample=False, max_new_tokens=count, **options)
    return whole[0, 1 if model.config.is_encoder_decoder else len(ids) :].tolist()


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    model, tokenizer = repositories.chat_model(folder, max_new_tokens=12, min_p=MIN_P, do_sample=True, temperature=1e-6)
    return (
        rushlight.build(f"hf:{folder}", task="generate", context=CONTEXT, out=folder / "out", name="lm"),
        model,
        tokenizer,
        folder,
    )


def answer(chat, messages):
    _, model, tokenizer, _ = chat
    return tokenizer.decode(
        greedy(model, tokenizer.apply_chat_template(messages)["input_ids"], 12), skip_special_tokens=True
    )


def test_greedy_tokens_are_the_same_whatever_the_cache_holds(chat):
    library, model, tokenizer, _ = chat
    ids = tokenizer(PROSE)["input_ids"]
    for prompt in (ids, ids[:1], ids[:90], ids[:90], [*ids[:40], 9], ids[:76]):
        assert list(library.generate(prompt, max_tokens=20)) == greedy(model, prompt, 20)
    expected = greedy(model, ids[:5], 60, repetition_penalty=1.7)
    assert list(library.generate(ids[:5], max_tokens=60, repetition_penalty=1.7)) == expected
    assert list(library.generate(ids[:5], repetition_penalty=1.7, stop_tokens=[expected[3]])) == expected[:4]
    assert list(library.generate(ids, max_tokens=0)) == []


def test_text_comes_in_whole_characters(chat):
    library, model, tokenizer, folder = chat
    expected = tokenizer.decode(greedy(model, tokenizer("Café")["input_ids"], 64), skip_special_tokens=True)
    assert "\ufffd" in expected
    assert "".join(library.generate("Café", max_tokens=64)) == expected
    in_c(folder / "out", "Café", name="lm")
    assert subprocess.check_output(["./program", "Café"], cwd=folder / "out").decode() == f"{expected}\n"


def test_a_conversation_reads_only_what_is_new(chat):
    """With the cache spoiled behind the task's back, the answer changes only if the past is not read again."""
    library = chat[0]
    messages = [{"role": "system", "content": " Sing. "}, {"role": "user", "content": "Why?\n"}]
    messages.append({"role": "assistant", "content": "".join(library.generate(messages))})
    assert messages[-1]["content"] == answer(chat, messages[:-1])
    messages[-1]["content"] = f"<think>a</think>b</think>\n\n {messages[-1]['content']}"
    messages.append({"role": "user", "content": "And then?"})
    library.entries["decode"](np.arange(8), np.zeros(1, bool))
    assert "".join(library.generate(messages)) != answer(chat, messages)
    library.reset()
    assert "".join(library.generate(messages)) == answer(chat, messages)


def test_the_chat_example_has_the_same_conversation(chat):
    folder, messages = chat[3] / "out", []
    output_of(
        "cc",
        *WARNINGS,
        "-I.",
        Path(__file__).parents[2] / "examples/chat/chat.c",
        "liblm.a",
        "-o",
        "chat",
        folder=folder,
    )
    for question in ('A café "*/ \\"', "Go on."):
        messages.append({"role": "user", "content": question})
        messages.append({"role": "assistant", "content": answer(chat, messages)})
    lines = "".join(f"{each['content']}\n" for each in messages[::2]).encode()
    printed = subprocess.run("./chat", cwd=folder, input=lines, capture_output=True, check=True).stdout
    assert printed.decode() == "".join(f"{each['content']}\n" for each in messages[1::2])


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.5},
        {"temperature": 1.0, "top_k": 5},
        {"temperature": 1.0, "top_p": 0.4, "top_k": 0},
        {"temperature": 1.5, "top_k": 0},
        {"temperature": 2.0, "top_k": 9, "top_p": 0.7},
    ],
)
def test_samples_follow_the_distribution_of_transformers(chat, options):
    library, model, _, _ = chat
    warpers = {"temperature": hf.TemperatureLogitsWarper, "top_k": hf.TopKLogitsWarper, "top_p": hf.TopPLogitsWarper}
    scores = model(torch.tensor([[5, 6]])).logits[:, -1]
    for name, value in ({"temperature": None, "top_k": 50} | options).items():
        scores = warpers[name](value)(None, scores) if value else scores
    scores = hf.MinPLogitsWarper(MIN_P)(None, scores)
    expected, draws = scores.softmax(1)[0], 2000
    counts = Counter(next(library.generate([5, 6], max_tokens=1, seed=seed, **options)) for seed in range(draws))
    found = torch.tensor([counts[each] / draws for each in range(len(expected))])
    assert not found[expected == 0].any()
    assert ((found - expected).abs() <= 5 * (expected / draws).sqrt() + 2 / draws).all()
    assert list(library.generate("a", seed=3, **options)) == list(library.generate("a", seed=3, **options))


def test_limits_and_slips_are_named(chat, cli):
    library, model, _, folder = chat
    with pytest.warns(Note, match="context of 300 tokens is full"):
        assert list(library.generate([7] * (CONTEXT - 2))) == greedy(model, [7] * (CONTEXT - 2), 3)
    stale = library.generate("a")
    for call, message in {
        lambda: library.generate([7] * (CONTEXT + 1)): "context is 300",
        lambda: library.generate(PROSE * 400): "context is 300",
        lambda: next(stale): "one answer at a time",
        lambda: library.generate("a", top_p=0): "top_p must be",
        lambda: library.generate("a", temperature=float("nan")): "temperature must be",
        lambda: library.generate([{"role": "tool", "content": ""}]): "one of system, user, assistant",
        lambda: library.generate([10**6]): "out of range",
    }.items():
        with pytest.raises(rushlight.Error, match=message):
            call()
    printed = cli("run", folder / "out", "--text", "Hi", "--chat").out
    assert printed == answer(chat, [{"role": "user", "content": "Hi"}]) + "\n"


@pytest.mark.long
def test_an_encoder_and_a_decoder_follow_the_repositorys_rules_in_node(tmp_path):
    model, tokenizer = repositories.translator(tmp_path)
    library = rushlight.build(
        f"hf:{tmp_path}", task="auto", context=200, target=runnable("wasm32"), out=tmp_path / "out"
    )
    texts = ["", "Café", PROSE[:150]]
    expected = [greedy(model, tokenizer(each)["input_ids"], 30) for each in texts]
    assert [list(library.generate(library.tokenize(each), max_tokens=30)) for each in texts] == expected
    calls = "texts.map((each) => [...model.generate(each, { maxTokens: 30 })].join(''))"
    seeded = "[...model.generate([5, 1], { topK: 9, seed: 4, maxTokens: 9 })]"
    script = f"[{calls}, {seeded}, thrown(() => model.generate('a', {{ top_k: 1 }}))]"
    found, sampled, slip = in_node(tmp_path / "out", script, texts=texts)
    assert found == tokenizer.batch_decode(expected, skip_special_tokens=True)
    assert sampled == list(library.generate([5, 1], top_k=9, seed=4, max_tokens=9))
    assert slip == "there is no option top_k"


@pytest.mark.long
def test_a_model_with_no_tokenizer_is_built_on_ids(tmp_path):
    """Its layers take turns at a sliding window, so only every other one is a copy."""
    layers = repositories.LAYERS | {"num_hidden_layers": 4, "num_key_value_heads": 2, "head_dim": 8}
    config = hf.Gemma3TextConfig(
        vocab_size=50, sliding_window=40, layer_types=["sliding_attention", "full_attention"] * 2, **layers
    )
    model = repositories.saved(tmp_path, hf.Gemma3ForCausalLM, config, eos_token_id=None, repetition_penalty=5.0)
    assert "has no tokenizer. Save one beside the model. With --token-ids" in refusal(f"hf:{tmp_path}", task="generate")
    library = rushlight.build(f"hf:{tmp_path}", task="generate", context=128, token_ids=True)
    assert list(library.generate(ids := [*range(3, 40)], max_tokens=50)) == greedy(model, ids, 50)
    with pytest.raises(rushlight.Error, match="has no tokenizer: give it token ids"):
        library.generate("a")


def test_rotations_that_change_with_the_length_bound_the_context(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 3, "long_factor": [4.0] * 3, "factor": 4.0}
    sizes = {"max_position_embeddings": 256, "original_max_position_embeddings": 64, "pad_token_id": 0}
    repositories.saved(
        tmp_path, hf.Phi3ForCausalLM, hf.Phi3Config(vocab_size=50, rope_parameters=rope, **sizes, **repositories.LAYERS)
    )
    assert "can be built for 64 tokens" in refusal(f"hf:{tmp_path}", task="generate", context=65, token_ids=True)


def test_a_setting_that_tasks_lack_is_refused(tmp_path):
    repositories.chat_model(tmp_path, do_sample=True, typical_p=0.5)
    assert "sets typical_p in its generation config" in refusal(f"hf:{tmp_path}", task="generate")


SYSTEM_IN_LAST_TURN = (
    "{% for m in messages if m.role != 'system' %}[{{ m.role }}]"
    "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }}{% endif %}{{ m.content }}{% endfor %}"
)


def test_a_template_keeps_only_what_it_does_alike():
    tokenizer = repositories.wrapped(repositories.wordpiece(), chat_template=SYSTEM_IN_LAST_TURN)
    moves = chat_moves(tokenizer)
    assert rendered(moves, (1, 2, 1), "abc") == "[user]a[assistant]b[user]c"
    assert (0, 0) not in moves
    tokenizer.chat_template = "{% for m in messages %}[{{ m.content.replace('/quiet', '') }}]{% endfor %}"
    assert chat_moves(tokenizer)[0, 1].refused == ("/quiet",)
    cuts_old = "{{ m.content.split('</think>')[-1] if loop.revindex > 2 else m.content }}"
    tokenizer.chat_template = "{% for m in messages %}[" + cuts_old + "]{% endfor %}"
    assert chat_moves(tokenizer)[2, 2].refused == ("</think>",)
    for body in (
        "{{ loop.index }}{{ m.content }}",
        "{{ m.content | tojson }}",
        "{{ m.content[:900] }}",
        "{{ m.content if loop.revindex < 9 }}",
    ):
        tokenizer.chat_template = "{% for m in messages %}" + body + "{% endfor %}"
        assert chat_moves(tokenizer) is None
