"""The verifier: the teacher's lower layers, fine-tuned to read an old and a new value together and judge the pair."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, gelu, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel

from bloatscope.analysis.facts.language.excerpts import MARKS, NEW, OLD, cut_excerpt
from bloatscope.analysis.facts.language.pairs import EVIDENCE
from bloatscope.analysis.facts.language.vocabulary import Vocabulary
from scripts.fact_model.examples import UNCHANGED, Example
from scripts.fact_model.vocabulary import TEACHER

WIDTH = 384
_HEADS = 12
_FROZEN, _TUNED = 3, 4
_BATCH = 24


class Sample(NamedTuple):
    states: Tensor
    """What the frozen layers make of the excerpt."""
    marks: Tensor
    evidence: Tensor
    changed: bool


class Verifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        teacher = AutoModel.from_pretrained(TEACHER)
        entry = teacher.embeddings
        self.register_buffer(
            "positions", (entry.position_embeddings.weight + entry.token_type_embeddings.weight[0]).detach()
        )
        self.norm = entry.LayerNorm.requires_grad_(False)
        self.frozen = teacher.encoder.layer[:_FROZEN].requires_grad_(False)
        self.tuned = teacher.encoder.layer[_FROZEN : _FROZEN + _TUNED]
        self.mark = nn.Linear(MARKS, WIDTH, bias=False)
        with torch.no_grad():
            self.mark.weight.normal_(0, 0.02)[:, :4].normal_(0, 0.1)
        self.head = nn.Sequential(nn.Linear(4 * WIDTH + EVIDENCE, 128), nn.GELU(), nn.Linear(128, 1))

    def read(self, inputs: Tensor, real: Tensor | None = None) -> Tensor:
        states: Tensor = self.norm(inputs + self.positions[: inputs.shape[1]])
        for layer in self.frozen:
            states = _run_layer(layer, states, states, real, False)
        return states

    def judge(self, states: Tensor, marks: Tensor, evidence: Tensor, real: Tensor | None = None) -> Tensor:
        """The marks enter above the frozen layers. The last layer works out only what the head reads."""
        states = dropout(states, 0.1, self.training) + self.mark(marks)
        for layer in self.tuned[:-1]:
            states = _run_layer(layer, states, states, real, self.training)
        values = marks[:, :, OLD : NEW + 1].transpose(1, 2)
        asked = torch.cat([states[:, :1], values @ states / values.sum(2, keepdim=True).clamp(min=1)], 1)
        whole, old, new = _run_layer(self.tuned[-1], asked, states, real, self.training).unbind(1)
        scores: Tensor = self.head(torch.cat([whole, old, new, old * new, evidence], 1))
        return scores[:, 0]

    def forward(self, inputs: Tensor, marks: Tensor, evidence: Tensor) -> Tensor:
        return self.judge(self.read(inputs[None]), marks[None], evidence[None])

    def score(self, batch: Sequence[Sample]) -> Tensor:
        states, marks, evidence, _ = zip(*batch, strict=True)
        padded, real = _pad(states)
        return self.judge(padded, _pad(marks)[0], torch.stack(evidence), real)

    def measure_loss(self, batch: Sequence[Sample]) -> Tensor:
        return binary_cross_entropy_with_logits(
            self.score(batch), torch.tensor([0.02 + 0.96 * it.changed for it in batch])
        )


def _run_layer(layer: nn.Module, asking: Tensor, states: Tensor, real: Tensor | None, training: bool) -> Tensor:
    own, merge = layer.attention.self, layer.attention.output
    count = asking.shape[0]
    heads = (
        part.reshape(count, -1, _HEADS, WIDTH // _HEADS).transpose(1, 2)
        for part in (own.query(asking), own.key(states), own.value(states))
    )
    attended = scaled_dot_product_attention(*heads, None if real is None else real[:, None, None])
    states = merge.LayerNorm(asking + merge.dense(attended.transpose(1, 2).reshape(count, -1, WIDTH)))
    thought = layer.output.dense(gelu(layer.intermediate.dense(states)))
    output: Tensor = layer.output.LayerNorm(states + dropout(thought, 0.1, training))
    return output


def _pad(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    padded = pad_sequence(list(rows), batch_first=True).float()
    return padded, torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]


def choose_pairs(example: Example, chances: np.ndarray) -> list[int]:
    """Return the pairs worth learning from: the best for each change, and the wrong ones that the scorer likes most."""
    changes, identities = example.changes, np.array([place.identity for place in example.conversation.places])
    chosen = [int(np.argmax((changes == at) * (1e-6 + chances + example.first))) for at in set(changes[changes >= 0])]
    wrong: dict[tuple[int, ...], int] = {}
    for at in np.argsort(-chances)[:20]:
        if changes[at] == UNCHANGED and chances[at] > (0.002 if not wrong else 0.03) and len(wrong) < 3:
            wrong.setdefault(tuple(identities[example.rows[at, :2] - 1]), int(at))
    return chosen + list(wrong.values())


@torch.no_grad()
def make_samples(verifier: Verifier, vocabulary: Vocabulary, pairs: list[tuple[Example, int]]) -> list[Sample]:
    excerpts = [cut_excerpt(example.conversation, example.rows[at], vocabulary) for example, at in pairs]
    order = sorted(range(len(pairs)), key=lambda index: len(excerpts[index].pieces))
    samples = {}
    for group in (order[start : start + _BATCH] for start in range(0, len(order), _BATCH)):
        read = verifier.read(*_pad([torch.from_numpy(vocabulary.look_up(excerpts[index].pieces)) for index in group]))
        for index, states in zip(group, read, strict=True):
            (example, at), marks = pairs[index], torch.from_numpy(excerpts[index].marks)
            evidence = torch.from_numpy(example.evidence[at, :EVIDENCE]).float()
            samples[index] = Sample(states[: len(marks)].half(), marks, evidence, bool(example.changes[at] >= 0))
    return [samples[index] for index in range(len(pairs))]


def batch_by_length(samples: list[Sample]) -> list[list[Sample]]:
    order = sorted(samples, key=lambda sample: len(sample.marks) * random.uniform(0.93, 1.07))
    return [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]
