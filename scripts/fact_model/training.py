"""Trains the networks, and writes them as ONNX graphs."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from bloatscope.analysis.facts.language.conversation import READER_WIDTH, SUBJECT_REACH
from bloatscope.analysis.facts.language.excerpts import MARKS
from bloatscope.analysis.facts.language.mentions import TAGGER_WIDTH
from bloatscope.analysis.facts.language.pairs import EVIDENCE, LATER_EVIDENCE
from bloatscope.analysis.facts.language.vocabulary import Floats
from scripts.fact_model.examples import IGNORED, UNCHANGED, Example
from scripts.fact_model.networks import Reader, Scorer, Tagger
from scripts.fact_model.verifier import WIDTH, Sample, Verifier, batch_by_length

_CASES_IN_A_BATCH = 24
_PASSAGES_IN_A_BATCH = 64


class Judge(nn.Module):
    """The reader and the scorer, which learn together."""

    def __init__(self) -> None:
        super().__init__()
        self.reader, self.scorer = Reader(), Scorer()

    def forward(self, batch: Sequence[Example]) -> Tensor:
        """Return the two scores of each pair in the batch."""
        lengths = np.concatenate([example.lengths for example in batch])
        starts = lengths.cumsum() - lengths
        spans, rows, places, passages = [], [], 0, 0
        for example in batch:
            spans.append(example.spans + starts[passages + example.passages_of_places, None])
            rows.append(example.rows + (example.rows > 0) * np.array([places] * 5 + [passages] * 4))
            places, passages = places + len(example.spans), passages + len(example.lengths)
        words = _join([example.words for example in batch]).float()
        tables = [
            pad(table, (0, 0, 1, 0)) for table in self.reader.read_many(words, _join(spans), torch.tensor(lengths))
        ]
        scores: Tensor = self.scorer(*tables, _join(rows), _join([example.evidence for example in batch]).float())
        return scores


@torch.no_grad()
def find_chances(judge: Judge, examples: list[Example]) -> list[np.ndarray]:
    """Return for each pair the chance that its new place chooses it, with the answer where there is one."""
    chances = []
    for batch in (examples[start : start + 64] for start in range(0, len(examples), 64)):
        for example, scores in zip(batch, judge(batch).split([len(it.rows) for it in batch]), strict=True):
            odds, places = scores[:, 1].exp().numpy(), example.rows[:, 0]
            chances.append(odds / (1 + np.bincount(places, odds)[places]))
    return chances


def _join(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays))


def measure_loss(scores: Tensor, batch: Sequence[Example]) -> Tensor:
    """Each new place chooses one old place or none. A change must be chosen somewhere, best where it was made."""
    changes, first = _join([example.changes for example in batch]), _join([example.first for example in batch])
    case = torch.arange(len(batch)).repeat_interleave(torch.tensor([len(example.rows) for example in batch]))
    place = (case * 2**20 + _join([example.rows[:, 0] for example in batch])).unique(return_inverse=True)[1]
    odds = scores.clamp(max=20).exp() * (changes != IGNORED)[:, None]
    shown = changes > UNCHANGED
    totals = 1 + _sum_by(place, odds)
    loss = totals.log()[_sum_by(place, shown[:, None].float())[:, 0] == 0].sum()
    if shown.any():
        chances = (odds / totals[place])[shown]
        change = (case * 2**10 + changes)[shown].unique(return_inverse=True)[1]
        meetings, meeting = (change * 2**20 + place[shown]).unique(return_inverse=True)
        missed = _sum_by(meetings // 2**20, (1 - 0.9999 * _sum_by(meeting, chances)).log()).exp()
        loss -= 0.5 * ((1 - missed + 1e-7).log() + (_sum_by(change, chances * first[shown, None]) + 1e-7).log()).sum()
        # At the other places of the new value, only a wrong choice is a fault.
        wrong = _sum_by(place, odds * ~shown[:, None]) / totals
        loss -= 0.5 * (1 - 0.9999 * wrong[place[shown].unique()]).log().sum()
    return loss / len(batch)


def _sum_by(groups: Tensor, values: Tensor) -> Tensor:
    return values.new_zeros(int(groups.max()) + 1, values.shape[1]).index_add(0, groups, values)


def train_tagger(passages: list[tuple[Floats, Floats]], epochs: int) -> Tagger:
    tagger = Tagger()
    gap = np.zeros((3, TAGGER_WIDTH), np.float32), np.full((3, 2), -1, np.float32)

    def measure(batch: Sequence[tuple[Floats, Floats]]) -> Tensor:
        words, targets = (_join([part for passage in batch for part in (passage[at], gap[at])]) for at in (0, 1))
        scores, known = tagger(words), targets >= 0
        return binary_cross_entropy_with_logits(scores[known], targets[known])

    _fit(
        tagger,
        measure,
        [_batch(passages, _PASSAGES_IN_A_BATCH) for _ in range(epochs)],
        [(list(tagger.parameters()), 4e-3)],
        lambda _: "",
    )
    return tagger


def train_judge(
    epochs: list[list[Example]], report: Callable[[Judge], str], judge: Judge | None = None, rate: float = 4e-3
) -> Judge:
    judge = judge or Judge()
    _fit(
        judge,
        lambda batch: measure_loss(judge(batch), batch),
        [_batch(examples, _CASES_IN_A_BATCH) for examples in epochs],
        [(list(judge.parameters()), rate)],
        report,
    )
    return judge


def train_verifier(
    verifier: Verifier, epochs: list[list[Sample]], report: Callable[[Verifier], str], rate: float = 1.5e-4
) -> None:
    fresh = [*verifier.mark.parameters(), *verifier.head.parameters()]
    rates = [(list(verifier.tuned.parameters()), rate), (fresh, rate / 0.15)]
    _fit(verifier, verifier.measure_loss, [batch_by_length(samples) for samples in epochs], rates, report)


def _batch(examples: list, size: int) -> list[list]:
    order = random.sample(examples, len(examples))
    return [order[start : start + size] for start in range(0, len(order), size)]


def _fit(
    network: nn.Module,
    measure: Callable[..., Tensor],
    epochs: list[list[list]],
    rates: list[tuple[list[nn.Parameter], float]],
    report: Callable[..., str],
) -> None:
    """Train with AdamW, at a rate that rises for a tenth of the steps and then falls to nothing."""
    optimiser = torch.optim.AdamW(
        [{"params": group, "lr": rate} for group, rate in rates], weight_decay=0.1, fused=True
    )
    steps = sum(map(len, epochs))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(10 * (step + 1) / steps, 1.1 - 1.1 * step / steps)
    )
    for number, batches in enumerate(epochs, 1):
        network.train()
        losses = []
        for batch in random.sample(batches, len(batches)):
            loss = measure(batch)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        with torch.inference_mode():
            print(
                f"epoch {number}, {time.process_time():.0f} s: loss {np.mean(losses):.3f} {report(network.eval())}",
                flush=True,
            )


def export_tagger(tagger: Tagger, folder: Path) -> None:
    _export(tagger, folder / "tagger.onnx", words=torch.zeros(5, TAGGER_WIDTH))


def export_judge(judge: Judge, folder: Path) -> None:
    words, spans = torch.zeros(5, READER_WIDTH), torch.zeros(3, 2 + 2 * SUBJECT_REACH, dtype=torch.int64)
    _export(judge.reader, folder / "reader.onnx", words=words, spans=spans)
    places, passages = judge.reader(words, spans)
    _export(
        judge.scorer,
        folder / "scorer.onnx",
        places=places,
        passages=passages.repeat(2, 1),
        rows=torch.ones(4, 9, dtype=torch.int64),
        evidence=torch.zeros(4, EVIDENCE + LATER_EVIDENCE),
    )


def export_verifier(verifier: Verifier, folder: Path) -> None:
    """Write the verifier with 8-bit weights. Seven bits are used, since some processors overflow on eight."""
    path = folder / "verifier.onnx"
    _export(verifier, path, inputs=torch.zeros(5, WIDTH), marks=torch.ones(5, MARKS), evidence=torch.zeros(EVIDENCE))
    quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)


def _export(network: nn.Module, path: Path, **inputs: Tensor) -> None:
    sizes = {name: {0: f"{name}_count"} for name in inputs}
    torch.onnx.export(network, tuple(inputs.values()), path, input_names=list(inputs), dynamic_axes=sizes, dynamo=False)
