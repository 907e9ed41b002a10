"""Translators, taggers, classifiers and language models."""

import math

import torch
import torch.nn.functional as F
from sweep.cases import batch, case, is_real, tokens
from torch import nn
from torch.autograd import Variable
from torch.export import Dim
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

LENGTHS = ([7, 5, 3], [7, 7, 7], [7, 1, 1], [4, 3, 2], [1, 1, 1])
RAGGED = ([7, 5, 3], [2, 12, 1, 6], [1], [16], [1, 1])
SENTENCES = batch() | {1: Dim("length", max=16)}


def ragged():
    return [(tokens(each),) for each in RAGGED] + [(tokens([1, 2], 16),)]


def ragged_with_lengths():
    return [(tokens(each), torch.tensor(each)) for each in RAGGED] + [(tokens([1, 2], 16), torch.tensor([1, 2]))]


@case(lambda: [(tokens(each, 7).t(), torch.tensor(each), tokens([3, 3, 2]).t()) for each in LENGTHS[:3]])
class BahdanauSeq2Seq(nn.Module):
    def __init__(self):
        super().__init__()
        self.src_emb, self.trg_emb = nn.Embedding(50, 8), nn.Embedding(50, 8)
        self.encoder, self.decoder = nn.GRU(8, 12, bidirectional=True), nn.GRU(32, 12)
        self.bridge, self.attn, self.v = nn.Linear(24, 12), nn.Linear(36, 12), nn.Linear(12, 1, bias=False)
        self.out = nn.Linear(36, 50)

    def forward(self, src, src_len, trg):
        packed, hidden = self.encoder(pack_padded_sequence(self.src_emb(src), src_len.to("cpu")))
        memory, _ = pad_packed_sequence(packed)
        memory = memory.permute(1, 0, 2)
        hidden = torch.tanh(self.bridge(torch.cat((hidden[-2, :, :], hidden[-1, :, :]), dim=1)))
        mask = (src != 0).permute(1, 0)
        outputs = torch.zeros(trg.shape[0], trg.shape[1], 50).to(src.device)
        word = trg[0, :]
        for t in range(1, trg.shape[0]):
            query = hidden.unsqueeze(1).repeat(1, memory.shape[1], 1)
            energy = self.v(torch.tanh(self.attn(torch.cat((query, memory), dim=2)))).squeeze(2)
            weights = F.softmax(energy.masked_fill(mask == 0, -1e10), dim=1)
            context = torch.bmm(weights.unsqueeze(1), memory).permute(1, 0, 2)
            output, hidden = self.decoder(torch.cat((self.trg_emb(word[None]), context), 2), hidden.unsqueeze(0))
            hidden = hidden.squeeze(0)
            outputs[t] = self.out(torch.cat((output, context), 2).squeeze(0))
            word = outputs[t].argmax(1)
        return outputs


@case(ragged_with_lengths, SENTENCES, batch())
class BiLstmTagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 8, padding_idx=0)
        self.lstm = nn.LSTM(8, 12, num_layers=2, bidirectional=True, batch_first=True, dropout=0.3)
        self.hidden2tag = nn.Linear(24, 6)

    def init_hidden(self, size):
        weight = next(self.parameters()).data
        return Variable(weight.new(4, size, 12).zero_()), Variable(weight.new(4, size, 12).zero_())

    def forward(self, words, lengths):
        self.lstm.flatten_parameters()
        x = pack_padded_sequence(self.embedding(words), lengths.cpu(), batch_first=True, enforce_sorted=False)
        x, _ = self.lstm(x, self.init_hidden(words.size(0)))
        x, _ = pad_packed_sequence(x, batch_first=True, total_length=words.size(1))
        return F.log_softmax(self.hidden2tag(x.contiguous().view(-1, x.shape[2])), dim=1)


@case(lambda: [(tokens(each, 7),) for each in ([3, 7, 5], *LENGTHS)])
class SortAndUnsortEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(50, 8), nn.LSTM(8, 12, batch_first=True)

    def forward(self, words):
        lengths, order = words.ne(0).sum(1).sort(0, descending=True)
        packed = pack_padded_sequence(self.embedding(words)[order], lengths.data.tolist(), batch_first=True)
        output, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        last = (lengths - 1).view(-1, 1, 1).expand(-1, 1, output.size(2))
        return output.gather(1, last).squeeze(1).index_select(0, order.sort(0)[1])


@case(lambda: [(tokens(each, 7), torch.tensor(each)) for each in LENGTHS])
class AttentionPooledLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(50, 8), nn.LSTM(8, 12, batch_first=True)
        self.query, self.fc = nn.Parameter(torch.randn(12)), nn.Linear(24, 2)

    def forward(self, words, lengths):
        packed, (h, _) = self.lstm(pack_padded_sequence(self.embedding(words), lengths, True, False))
        states, lengths = pad_packed_sequence(packed, batch_first=True)
        mask = torch.arange(states.size(1))[None, :] < lengths[:, None]
        scores = states @ self.query
        scores[~mask] = float("-inf")
        return self.fc(torch.cat([(scores.softmax(-1).unsqueeze(-1) * states).sum(1), h[-1]], 1))


@case(lambda: [(tokens(each, 7),) for each in LENGTHS])
class ViterbiTagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.gru, self.emit = nn.Embedding(50, 8), nn.GRU(8, 8, batch_first=True), nn.Linear(8, 5)
        self.transitions = nn.Parameter(torch.randn(5, 5))
        self.transitions.data[:, 0] = -10000

    def forward(self, words):
        emissions, mask = self.emit(self.gru(self.embedding(words))[0]), words.gt(0)
        score, history = emissions[:, 0], []
        for t in range(1, words.size(1)):
            best, previous = (score.unsqueeze(2) + self.transitions + emissions[:, t].unsqueeze(1)).max(1)
            score = torch.where(mask[:, t : t + 1], best, score)
            history.append(torch.where(mask[:, t : t + 1], previous, torch.arange(5)))
        path = [score.argmax(1, keepdim=True)]
        for previous in reversed(history):
            path.insert(0, previous.gather(1, path[0]))
        return score, torch.cat(path, 1) * mask


class PositionalEncoding(nn.Module):
    def __init__(self, width):
        super().__init__()
        angles = torch.arange(32.0).unsqueeze(1) * torch.exp(torch.arange(0, width, 2) * -(math.log(1e4) / width))
        self.register_buffer("pe", torch.stack([angles.sin(), angles.cos()], -1).view(1, 32, width))

    def forward(self, x):
        return x * math.sqrt(x.size(-1)) + Variable(self.pe[:, : x.size(1)], requires_grad=False)


def sentence_pairs():
    pairs = [([7, 5, 3], [4, 5, 2]), ([1, 12], [9, 1]), ([1], [1]), ([16, 1, 1, 1], [2, 2, 2, 12])]
    return [(tokens(source), tokens(target)) for source, target in pairs] + [(tokens([2, 1], 9), tokens([1, 1], 6))]


@case(sentence_pairs, SENTENCES, batch() | {1: Dim("target", max=12)})
class Translator(nn.Module):
    batch_first = False

    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(50, 16), PositionalEncoding(16))
        self.transformer = nn.Transformer(16, 2, 1, 1, 32, batch_first=self.batch_first)
        self.generator = nn.Linear(16, 50)

    def forward(self, src, tgt):
        n, m = src.size(1), tgt.size(1)
        tgt_mask = (torch.triu(torch.ones(m, m)) == 1).transpose(0, 1)
        tgt_mask = tgt_mask.float().masked_fill(tgt_mask == 0, float("-inf")).masked_fill(tgt_mask == 1, 0.0)
        src_mask = torch.zeros((n, n)).type(torch.bool)
        x, y = self.embed(src).transpose(0, 1), self.embed(tgt).transpose(0, 1)
        return self.generator(self.transformer(x, y, src_mask, tgt_mask, None, src == 0, tgt == 0, src == 0))


@case(sentence_pairs, SENTENCES, batch() | {1: Dim("target", max=12)})
class BatchFirstTranslator(Translator):
    batch_first = True

    def forward(self, src, tgt):
        mask = self.transformer.generate_square_subsequent_mask(tgt.size(1)).to(tgt.device)
        x, y = self.embed(src), self.embed(tgt)
        return self.generator(self.transformer(x, y, tgt_mask=mask, src_key_padding_mask=src.eq(0)))


@case(ragged, SENTENCES)
class EncoderClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(50, 16), PositionalEncoding(16))
        layer = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
        self.encoder, self.fc = nn.TransformerEncoder(layer, 2, nn.LayerNorm(16)), nn.Linear(16, 3)

    def forward(self, words):
        return self.fc(self.encoder(self.embed(words), src_key_padding_mask=words == 0).mean(dim=1))


@case(lambda: [(tokens([n, n]),) for n in (6, 6, 1, 16, 3)], {1: Dim("length", max=16)})
class CachedMaskLanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(50, 16), PositionalEncoding(16))
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32), 1, enable_nested_tensor=False)
        self.decoder, self.src_mask = nn.Linear(16, 50), None

    def forward(self, words):
        x = self.embed(words).transpose(0, 1)
        if self.src_mask is None or self.src_mask.size(0) != x.size(0):
            self.src_mask = torch.log(torch.tril(torch.ones(x.size(0), x.size(0))))
        return F.log_softmax(self.decoder(self.encoder(x, self.src_mask)), dim=-1)


@case(lambda: [*ragged(), (tokens([0, 3]),)], SENTENCES)
class HandWrittenAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(50, 16), PositionalEncoding(16))
        self.linears = nn.ModuleList(nn.Linear(16, 16) for _ in range(4))
        self.gain, self.attn = nn.Parameter(torch.rand(16)), None

    def forward(self, words):
        x, size = self.embed(words), words.size(0)
        q, k, v = (each(x).view(size, -1, 2, 8).transpose(1, 2) for each in self.linears[:3])
        scores = torch.matmul(q, k.transpose(-2, -1)) / math.sqrt(q.size(-1))
        self.attn = scores.masked_fill((words != 0)[:, None, None] == 0, -1e9).softmax(dim=-1)
        x = x + self.linears[3](torch.matmul(self.attn, v).transpose(1, 2).contiguous().view(size, -1, 16))
        return self.gain * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6)


@case(ragged, SENTENCES)
class NanoGpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(50, 16), nn.Embedding(16, 16)
        self.ln_1, self.ln_2, self.ln_f = (nn.LayerNorm(16) for _ in range(3))
        self.c_attn, self.c_proj = nn.Linear(16, 48), nn.Linear(16, 16)
        self.mlp = nn.Sequential(nn.Linear(16, 64), nn.GELU("tanh"), nn.Linear(64, 16), nn.Dropout(0.1))
        self.lm_head = nn.Linear(16, 50, bias=False)
        self.wte.weight = self.lm_head.weight
        self.register_buffer("bias", torch.tril(torch.ones(16, 16)).view(1, 1, 16, 16))

    def forward(self, idx):
        B, T = idx.size()
        assert T <= 16, f"{T} tokens are too many"
        x = self.wte(idx) + self.wpe(torch.arange(0, T, dtype=torch.long, device=idx.device))
        q, k, v = (each.view(B, T, 4, 4).transpose(1, 2) for each in self.c_attn(self.ln_1(x)).split(16, dim=2))
        att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
        att = F.softmax(att.masked_fill(self.bias[:, :, :T, :T] == 0, float("-inf")), dim=-1)
        x = x + self.c_proj((att @ v).transpose(1, 2).contiguous().view(B, T, 16))
        logits = self.lm_head(self.ln_f(x + self.mlp(self.ln_2(x)))[:, [-1], :])[:, -1, :] / 0.8
        top, _ = torch.topk(logits, min(5, logits.size(-1)))
        logits[logits < top[:, [-1]]] = -float("inf")
        return logits, F.softmax(logits, dim=-1)


@case(ragged, SENTENCES)
class RotaryDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(50, 32), nn.RMSNorm(32)
        self.wq, self.wkv, self.w13, self.w2 = (nn.Linear(32, 32 * n, bias=False) for n in (1, 1, 2, 1))
        angles = torch.outer(torch.arange(16.0), 1e4 ** (-torch.arange(0, 8, 2) / 8))
        self.freqs_cis = torch.polar(torch.ones_like(angles), angles)

    def rotate(self, x):
        pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * self.freqs_cis[: x.shape[1], None]).flatten(3).type_as(x)

    def forward(self, words):
        size, length = words.shape
        x = self.norm(self.embedding(words))
        self.freqs_cis = self.freqs_cis.to(x.device)
        q, (k, v) = self.wq(x).view(size, length, 4, 8), self.wkv(x).view(size, length, 4, 8).chunk(2, 2)
        k, v = (each.repeat_interleave(2, dim=2).transpose(1, 2) for each in (self.rotate(k), v))
        scores = self.rotate(q).transpose(1, 2) @ k.transpose(2, 3) / 8**0.5
        if length > 1:
            scores = scores + torch.full((length, length), float("-inf")).triu(1)
        gate, up = self.w13(x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)).chunk(2, -1)
        return self.w2(F.silu(gate) * up)


@case(lambda: [(tokens(each),) for each in ([9, 6], [5], [20, 1, 3])], batch() | {1: Dim("length", min=5, max=20)})
class TextCnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.fc = nn.Embedding(50, 12, padding_idx=0), nn.Linear(24, 2)
        self.convs = nn.ModuleList(nn.Conv2d(1, 8, (size, 12)) for size in (2, 3, 4))

    def forward(self, words):
        x = [F.relu(conv(self.embedding(words).unsqueeze(1))).squeeze(3) for conv in self.convs]
        return self.fc(torch.cat([F.max_pool1d(each, each.size(2)).squeeze(2) for each in x], 1))


@case(
    lambda: [(tokens(each, 9), is_real(each, 9).long()) for each in ([9, 4], [1, 1], [0, 9], [2, 8])],
)
class SpanExtractor(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.attention = nn.Embedding(50, 16), nn.MultiheadAttention(16, 2, batch_first=True)
        self.span = nn.Linear(16, 2)

    def forward(self, words, mask):
        x = self.embedding(words)
        hidden = ~mask.bool()
        hidden[:, 0] = False
        x, weights = self.attention(x, x, x, key_padding_mask=hidden)
        start, end = self.span(x).unbind(-1)
        start.data.masked_fill_(hidden.data, -1e30)
        end = end + (1.0 - mask.float()) * -10000.0
        pooled = (x * mask.unsqueeze(-1)).sum(1) / mask.sum(1, keepdim=True).clamp(min=1e-9)
        return start, end, F.normalize(pooled), weights


@case(lambda: [(torch.randn(n, 16),) for n in (12, 12, 1, 32)] + [(torch.ones(5, 16),)], batch(32))
class LoopedExperts(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(16, 3)
        self.experts = nn.ModuleList(nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 16)) for _ in range(3))

    def forward(self, x):
        weights, chosen = torch.topk(self.gate(x), 2)
        weights, result = weights.softmax(1), torch.zeros_like(x)
        for i, expert in enumerate(self.experts):
            rows, rank = torch.where(chosen == i)
            result[rows] += weights[rows, rank, None] * expert(x[rows])
        return result


@case(ragged, SENTENCES)
class SqrtLengthPooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.fc = nn.Embedding(50, 8, padding_idx=0), nn.Linear(8, 3)

    def forward(self, words):
        return self.fc(self.embedding(words).sum(1) / math.sqrt(words.size(1)))


@case(lambda: [(tokens(each, 7), torch.tensor(each)) for each in LENGTHS])
class RowByRowMask(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.score = nn.Embedding(50, 8), nn.Linear(8, 1)

    def forward(self, words, lengths):
        x, mask = self.embedding(words), torch.ones(words.size())
        for i, length in enumerate(lengths):
            mask[i, length:] = 0
        weights = F.softmax(self.score(x).squeeze(2), dim=-1) * mask
        return (x * (weights / weights.sum(-1, keepdim=True)).unsqueeze(2)).sum(1)
