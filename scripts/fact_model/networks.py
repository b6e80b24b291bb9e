"""The three networks: a tagger of values, a reader of passages, and a scorer of pairs."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, normalize

from bloatscope.analysis.facts.language.conversation import READER_WIDTH, SUBJECT_REACH
from bloatscope.analysis.facts.language.mentions import TAGGER_WIDTH
from bloatscope.analysis.facts.language.pairs import EVIDENCE, LATER_EVIDENCE
from bloatscope.analysis.facts.language.vocabulary import MEANING

_STATE = 96
_HIDDEN = 96
_MATCH = 48
_BETWEEN = 24
_SUBJECTS = 2
PLACE_PARTS = [_HIDDEN] * 5 + [_MATCH] * 2 + [_SUBJECTS * MEANING]
PASSAGE_PARTS = [_HIDDEN] * 4 + [_BETWEEN]


def blur(words: Tensor, lost_words: float, lost_numbers: float) -> Tensor:
    """Hide the meaning of some words in training, so that a value is told by its surroundings and not by heart."""
    meaning = dropout(words[..., :MEANING], lost_numbers) * (torch.rand_like(words[..., :1]) > lost_words)
    return torch.cat([meaning, words[..., MEANING:]], -1)


class Tagger(nn.Module):
    """Sees three words to either side: enough to tell a value, and too few to learn which values get changed."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(TAGGER_WIDTH, _STATE)
        self.layers = nn.ModuleList(nn.Conv1d(_STATE, _STATE, 3, padding=1) for _ in range(3))
        self.leave = nn.Linear(_STATE, 2)

    def forward(self, words: Tensor) -> Tensor:
        states = gelu(self.enter(blur(words, 0.1, 0.15) if self.training else words)).T[None]
        for layer in self.layers:
            states = states + gelu(layer(dropout(states, 0.15, self.training)))
        scores: Tensor = self.leave(states[0].T)
        return scores


class Reader(nn.Module):
    """Reads a passage in both directions, and describes each of its mentions and the passage as a whole."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(READER_WIDTH, 128)
        self.ahead, self.back = nn.LSTM(128, _STATE), nn.LSTM(128, _STATE)
        self.skip = nn.Linear(128, 2 * _STATE)
        self.attend = nn.Linear(2 * _STATE, _SUBJECTS)
        self.nearness = nn.Parameter(torch.zeros(2 * SUBJECT_REACH, _SUBJECTS))
        self.place = nn.Linear(2 * _STATE, sum(PLACE_PARTS[:-1]))
        self.passage = nn.Linear(2 * _STATE, sum(PASSAGE_PARTS))

    def embed(self, words: Tensor) -> Tensor:
        entered: Tensor = self.enter(blur(words, 0.08, 0.15) if self.training else words)
        return dropout(entered, 0.15, self.training)

    def describe(self, words: Tensor, states: Tensor, spans: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        around = spans[:, 2:]
        weights = (self.attend(states)[around] + self.nearness).softmax(1)
        subjects = normalize(weights.transpose(1, 2) @ words[:, :MEANING][around], dim=2).flatten(1)
        own = dropout(states[spans[:, 0]] + states[spans[:, 1]], 0.25, self.training)
        return torch.cat([self.place(own), subjects], 1), self.passage(dropout(pooled, 0.25, self.training))

    def forward(self, words: Tensor, spans: Tensor) -> tuple[Tensor, Tensor]:
        entered = self.embed(words)
        both = [self.ahead(entered[:, None])[0], self.back(entered.flip(0)[:, None])[0].flip(0)]
        states = torch.cat(both, 2)[:, 0] + 0.3 * self.skip(entered).tanh()
        return self.describe(words, states, spans, mask_lead_in(words, states).amax(0, keepdim=True))

    def read_many(self, words: Tensor, spans: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Do what `forward` does for many passages, given end to end. Passages of like length are padded together."""
        entered, starts, order = self.embed(words), lengths.cumsum(0) - lengths, lengths.argsort()
        rows, ahead, back = [], [], []
        for group in order.chunk(3):
            steps = torch.arange(int(lengths[group].max()))[:, None]
            real = steps < lengths[group]
            forwards, backwards = (starts[group] + steps) * real, (starts[group] + lengths[group] - 1 - steps) * real
            rows.append(torch.stack([forwards[real], backwards[real]]))
            ahead.append(self.ahead(nn.functional.embedding(forwards, entered))[0][real])
            back.append(self.back(nn.functional.embedding(backwards, entered))[0][real])
        places = torch.cat(rows, 1).argsort(1)
        both = [torch.cat(ahead).index_select(0, places[0]), torch.cat(back).index_select(0, places[1])]
        states = torch.cat(both, 1) + 0.3 * self.skip(entered).tanh()
        pooled = torch.segment_reduce(mask_lead_in(words, states), "max", lengths=lengths)
        return self.describe(words, states, spans, pooled)


def mask_lead_in(words: Tensor, states: Tensor) -> Tensor:
    return states - 9 * (1 - words[:, TAGGER_WIDTH : TAGGER_WIDTH + 1])


class Scorer(nn.Module):
    """Scores each pair twice: as the new value arrives, and once the next turn has answered it."""

    def __init__(self) -> None:
        super().__init__()
        self.now = nn.Linear(EVIDENCE + _MATCH + _SUBJECTS + _BETWEEN, _HIDDEN)
        self.later = nn.Linear(LATER_EVIDENCE, _HIDDEN)
        self.judge = nn.Sequential(nn.GELU(), nn.Linear(_HIDDEN, 48), nn.GELU(), nn.Linear(48, 2))
        nn.init.constant_(self.judge[-1].bias, -4)

    def forward(self, places: Tensor, passages: Tensor, rows: Tensor, evidence: Tensor) -> Tensor:
        """Row 0 of `places` and of `passages` is all zeros, and stands for none."""
        *roles, new_match, old_match, subjects = places.split(PLACE_PARTS, 1)
        *parts, events = passages.split(PASSAGE_PARTS, 1)
        index = rows.unbind(1)
        picked = [table.index_select(0, at) for table, at in zip((*roles, *parts), index, strict=True)]
        match = new_match.index_select(0, index[0]) * old_match.index_select(0, index[1])
        subject = subjects.index_select(0, index[0]) * subjects.index_select(0, index[1])
        # What happened between the two, such as a booking that was finished.
        passed = events.relu().cumsum(0)
        between = (passed.index_select(0, index[5] - 1) - passed.index_select(0, index[6])).relu().tanh()
        joint = [evidence[:, :EVIDENCE], match, 3 * subject.reshape(-1, _SUBJECTS, MEANING).sum(2), between]
        now = self.now(torch.cat(joint, 1)) + picked[0] + picked[1] + picked[2] + picked[5] + picked[6] + picked[7]
        later = now + self.later(evidence[:, EVIDENCE:]) + picked[3] + picked[4] + picked[8]
        return torch.stack([self.judge(now)[:, 0], self.judge(later)[:, 1]], 1)
