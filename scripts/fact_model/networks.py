"""The two networks: the scout, which sums up a passage, and the reader, which links old values to new ones."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, scaled_dot_product_attention
from transformers import AutoModel

from bloatscope.analysis.facts.language.excerpts import MARKS
from bloatscope.analysis.facts.language.leads import FLAGS, SLOT_WIDTH, SLOTS, SUMMARY_PARTS
from bloatscope.analysis.facts.language.vocabulary import MEANING, WIDTH

ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
_STATE = 96
_HEADS = 12
_FROZEN, _TUNED = 1, 7
_LINK_WIDTH = 96


class Scout(nn.Module):
    """Sees three pieces to either side, and gathers a passage's values into a few slots."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(MEANING, _STATE)
        self.flag = nn.Linear(FLAGS, _STATE, bias=False)
        self.layers = nn.ModuleList(nn.Linear(3 * _STATE, _STATE) for _ in range(3))
        self.attend = nn.Linear(_STATE, 2 * SLOTS)
        self.value = nn.Linear(_STATE, SLOT_WIDTH - 1)
        self.whole = nn.Sequential(nn.Linear(_STATE, _STATE), nn.GELU(), nn.Linear(_STATE, 2 + sum(SUMMARY_PARTS[2:])))
        self.tag = nn.Linear(_STATE, 1)
        nn.init.normal_(self.flag.weight, std=0.3)
        nn.init.constant_(self.whole[-1].bias[2:-1], -5)

    def sum_up(self, meanings: Tensor, flags: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """Return the summaries of padded passages, and for each piece the log odds that it is part of a value."""
        if self.training:
            # With some pieces hidden, a value is told by its surroundings and not by heart.
            meanings = meanings * (torch.rand_like(real) > 0.12) + 0.35 * torch.randn_like(meanings[:1])
        states = gelu(self.enter(meanings) + self.flag(flags)) * real
        for layer in self.layers:
            padded = nn.functional.pad(states, (0, 0, 1, 1))
            states = states + gelu(layer(torch.cat([padded[:, :-2], states, padded[:, 2:]], 2))) * real
        outside = 30 * (real - 1)
        weights = (self.attend(states) + outside).softmax(1).transpose(1, 2)
        as_new, as_old = self.value(dropout(weights @ states, 0.15, self.training)).chunk(2, 1)
        whole = self.whole(dropout((states + outside).amax(1), 0.25, self.training))
        new, old, likings, prompt = whole.split([1, 1, *SUMMARY_PARTS[2:]], 1)
        # The last number of a slot carries what the whole passage adds to the odds of any of its pairs.
        ones = torch.ones_like(as_new[..., :1])
        as_new, as_old = torch.cat([as_new, ones], 2), torch.cat([as_old, old[:, None] * ones], 2)
        return torch.cat([as_new.flatten(1), as_old.flatten(1), likings + new, prompt], 1), self.tag(states)[..., 0]

    def forward(self, meanings: Tensor, flags: Tensor) -> Tensor:
        return self.sum_up(meanings[None], flags[None], torch.ones_like(meanings[None, :, :1]))[0][0]


class Reader(nn.Module):
    """The encoder's lower layers. The marks enter above the frozen one."""

    def __init__(self) -> None:
        super().__init__()
        model = AutoModel.from_pretrained(ENCODER)
        entry = model.embeddings
        positions = entry.position_embeddings.weight[entry.padding_idx + 1 :]
        self.register_buffer("positions", (positions + entry.token_type_embeddings.weight[0]).detach())
        self.norm = entry.LayerNorm.requires_grad_(False)
        self.frozen = model.encoder.layer[:_FROZEN].requires_grad_(False)
        self.tuned = model.encoder.layer[_FROZEN : _FROZEN + _TUNED]
        self.mark = nn.Linear(MARKS, WIDTH, bias=False)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 2 * _LINK_WIDTH + 3))
        nn.init.normal_(self.mark.weight, std=0.03)
        nn.init.constant_(self.head[-1].bias[-3:-1], -3.5)

    def read(self, inputs: Tensor, marks: Tensor, real: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the log odds that a row's piece is replaced by a column's, and that a piece continues a value."""
        if self.training:
            inputs = inputs * (torch.rand_like(inputs[..., :1]) > 0.04)
        states = self.norm(inputs + self.positions[: inputs.shape[1]])
        for layer in self.frozen:
            states = _run_layer(layer, states, real, False)
        states = dropout(states, 0.1, self.training) + self.mark(marks)
        for layer in self.tuned:
            states = _run_layer(layer, states, real, self.training)
        olds, news, old, new, joined = self.head(states).split([_LINK_WIDTH, _LINK_WIDTH, 1, 1, 1], 2)
        return olds @ news.transpose(1, 2) * 0.25 + old + new.transpose(1, 2), joined[..., 0]

    def forward(self, inputs: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
        links, joined = self.read(inputs[None], marks[None])
        return links[0], joined[0]


def _run_layer(layer: nn.Module, states: Tensor, real: Tensor | None, training: bool) -> Tensor:
    own, merge, count = layer.attention.self, layer.attention.output, states.shape[0]
    heads = (
        part(states).reshape(count, -1, _HEADS, WIDTH // _HEADS).transpose(1, 2)
        for part in (own.query, own.key, own.value)
    )
    attended = scaled_dot_product_attention(*heads, None if real is None else real[:, None, None])
    states = merge.LayerNorm(states + merge.dense(attended.transpose(1, 2).reshape(count, -1, WIDTH)))
    thought = layer.output.dense(gelu(layer.intermediate.dense(states)))
    output: Tensor = layer.output.LayerNorm(states + dropout(thought, 0.1, training))
    return output
