"""`library(**tokenizer(...))`, where the tokenizer returns more than was traced."""

import numpy as np
import pytest
import torch
import transformers as hf
from checks import assert_close
from onnx import TensorProto, helper, save
from torch import nn

import rushlight
from rushlight import Error

IDS = torch.tensor([[2, 7, 3, 9, 3]])
MASK, ZEROS, PAIR = torch.ones_like(IDS), torch.zeros_like(IDS), torch.tensor([[0, 0, 0, 1, 1]])
TOKENS = {"input_ids": IDS, "attention_mask": MASK}
LENGTH = {1: torch.export.Dim("length", max=16)}
SIZES = {"vocab_size": 20, "max_position_embeddings": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def takes(program, **further):
    try:
        program.bind((), {"input_ids": IDS, **further})
    except Error:
        return False
    return True


def test_distilbert_ignores_token_types(tmp_path):
    model = hf.DistilBertModel(hf.DistilBertConfig(**SIZES, dim=8, hidden_dim=8)).eval()
    model.save_pretrained(tmp_path)
    library = rushlight.build(f"hf:{tmp_path}", (IDS, MASK))
    program = rushlight.trace(model, TOKENS, dict.fromkeys(TOKENS, LENGTH))
    encoded = {**TOKENS, "token_type_ids": PAIR, "special_tokens_mask": PAIR}
    for each in (library, program, rushlight.parse(str(program), model.state_dict())):
        assert_close(each(**encoded)["last_hidden_state"], model(**encoded).last_hidden_state)
        with pytest.raises(Error, match="'token_typ_ids' is unknown"):
            each(**TOKENS, token_typ_ids=PAIR)
        with pytest.raises(Error, match="'position_ids'"):
            each(**TOKENS, position_ids=PAIR)


def test_bert_takes_token_types_only_if_they_are_its_default(tmp_path):
    model = hf.BertModel(hf.BertConfig(**SIZES, hidden_size=8, intermediate_size=8)).eval()
    model.save_pretrained(tmp_path)
    for program in (rushlight.trace(f"hf:{tmp_path}", (IDS, MASK)), rushlight.trace(model, TOKENS)):
        for zeros in (ZEROS, ZEROS.numpy(), ZEROS.tolist()):
            expected = model(**TOKENS, token_type_ids=ZEROS).pooler_output
            assert_close(program(**TOKENS, token_type_ids=zeros)["pooler_output"], expected)
        for other in (PAIR, "text", [[0], []]):
            with pytest.raises(Error, match=r"'token_type_ids' must be all 0.*--shape token_type_ids"):
                program(**TOKENS, token_type_ids=other)


def test_gpt2_reads_token_types_even_if_they_are_zero(tmp_path):
    hf.GPT2Model(hf.GPT2Config(**SIZES, n_embd=8, bos_token_id=1, eos_token_id=1)).save_pretrained(tmp_path)
    assert not takes(rushlight.trace(f"hf:{tmp_path}", (IDS, MASK)), attention_mask=MASK, token_type_ids=ZEROS)


def unused(input_ids, token_type_ids=None):
    del token_type_ids
    return input_ids * 2


def handed_down(input_ids, **kwargs):
    return unused(input_ids, kwargs.get("token_type_ids"))


def zeros_by_default(input_ids, token_type_ids=None):
    return input_ids + (torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids).cos()


def derived_by_default(input_ids, token_type_ids=None):
    """On the example, which lacks that token, it derives zeros."""
    return input_ids + ((input_ids == 11).cumsum(1) if token_type_ids is None else token_type_ids)


def only_tested(input_ids, token_type_ids=None):
    return input_ids.clamp(max=100 if token_type_ids is None else 50)


def read_if_long(input_ids, token_type_ids=None):
    return input_ids + token_type_ids + 1 if token_type_ids is not None and input_ids.shape[1] > 8 else input_ids * 2


def read_if_short(input_ids, token_type_ids=None):
    return input_ids + token_type_ids + 1 if token_type_ids is not None and input_ids.shape[1] < 3 else input_ids * 2


def read_by_value(input_ids, token_type_ids=None):
    return input_ids * (3 if token_type_ids is not None and input_ids.max() > 15 else 2)


def read_by_an_inner_function(input_ids, token_type_ids=None):
    return (lambda: input_ids * 2 if token_type_ids is None else input_ids - token_type_ids)()


def read_through_locals(input_ids, token_type_ids=None):
    return input_ids * (2 if locals()["token_type_ids"] is None else 3)


def written_into_a_constant(input_ids, token_type_ids=None):
    a, b = torch.zeros(input_ids.shape), torch.zeros(input_ids.shape)
    (a if token_type_ids is None else b).add_(input_ids)
    return a


def hooked():
    class Model(nn.Module):
        def forward(self, input_ids, token_type_ids=None):
            return input_ids * 2

    model = Model()
    model.register_forward_hook(lambda _, args, kwargs, y: y + len(kwargs), with_kwargs=True)
    return model


@pytest.mark.parametrize(
    ("model", "takes_zeros", "takes_any"),
    [
        (unused, True, True),
        (handed_down, True, True),
        (lambda input_ids, **kwargs: input_ids * 2, True, True),
        (lambda input_ids: input_ids * 2, True, False),
        (zeros_by_default, True, False),
        (derived_by_default, False, False),
        (only_tested, False, False),
        (read_if_long, False, False),
        (read_if_short, False, False),
        (read_by_value, False, False),
        (read_by_an_inner_function, False, False),
        (read_through_locals, False, False),
        (written_into_a_constant, False, False),
        (hooked(), False, False),
    ],
)
def test_an_input_is_taken_only_if_it_can_change_nothing(model, takes_zeros, takes_any):
    program = rushlight.trace(model, {"input_ids": IDS}, {"input_ids": LENGTH})
    assert [takes(program, token_type_ids=each) for each in (ZEROS, PAIR)] == [takes_zeros, takes_any]
    assert not takes(program, token_types=ZEROS)
    assert str(rushlight.parse(str(program))) == str(program)


def test_an_unused_parameter_of_any_name_takes_any_value():
    program = rushlight.trace(lambda x, spare=None, factor=2, *, hint=len: x * factor, IDS)
    assert_close(program(IDS, PAIR), IDS * 2)
    assert_close(program(IDS, spare="anything"), IDS * 2)
    with pytest.raises(Error, match="'factor' was left at its default"):
        program(IDS, factor=3)
    with pytest.raises(Error, match="'spare' is given twice"):
        program(IDS, PAIR, spare=PAIR)


def test_a_graph_takes_what_says_nothing(tmp_path):
    class Model(nn.Module):
        def forward(self, input_ids):
            return -input_ids

    ports = [[helper.make_tensor_value_info(name, TensorProto.INT64, IDS.shape)] for name in ("input_ids", "y")]
    graph = helper.make_graph([helper.make_node("Neg", ["input_ids"], ["y"])], "graph", *ports)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), tmp_path / "model.onnx")
    encoded = {**TOKENS, "token_type_ids": ZEROS, "offset_mapping": np.ones((1, 5, 2))}
    exported = torch.export.export(Model(), (IDS,))
    for model, examples in ((tmp_path / "model.onnx", encoded), (exported, None), (exported.module(), IDS)):
        program = rushlight.trace(model, examples)
        assert_close(program(**encoded), -IDS)
        assert not any(takes(program, **{name: PAIR}) for name in ("attention_mask", "token_type_ids", "mask"))
