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
from torch.nn.utils.rnn import pad_sequence

from bloatscope.analysis.facts.language.excerpts import MARKS
from bloatscope.analysis.facts.language.leads import FLAGS, SLOT_WIDTH, SLOTS, SUMMARY_PARTS, find_ages
from bloatscope.analysis.facts.language.vocabulary import MEANING, WIDTH, Vocabulary
from scripts.fact_model.examples import Example, Sample
from scripts.fact_model.networks import Reader, Scout

_CASES_IN_A_BATCH = 32
_PIECES_IN_A_BATCH = 1400
_NEVER = -1e4


def train_scout(draw: Callable[[], list[Example]], epochs: int, vocabulary: Vocabulary) -> Scout:
    """`draw` gives the examples of one epoch."""

    def draw_batches() -> list[list[Example]]:
        order = sorted(draw(), key=lambda example: len(example.conversation.passages) * random.uniform(0.3, 1.7))
        return [order[start : start + _CASES_IN_A_BATCH] for start in range(0, len(order), _CASES_IN_A_BATCH)]

    scout = Scout()
    rates = [(list(scout.parameters()), 3e-3)]
    _fit(scout, lambda batch: _measure_scout(scout, batch, vocabulary), draw_batches, epochs, rates)
    return scout


def _measure_scout(scout: Scout, batch: Sequence[Example], vocabulary: Vocabulary) -> Tensor:
    """Each passage chooses an earlier one or none. The scout also learns which pieces are values."""
    passages = [(example, at, it) for example in batch for at, it in enumerate(example.conversation.passages)]
    pieces = [example.conversation.cut(it.text) for example, _, it in passages]
    flags = [own for example in batch for own in example.flags]
    order = torch.tensor([len(it.ids) for it in pieces]).argsort()
    parts, loss = [], torch.zeros(())
    for group in order.chunk(3):
        rows = group.tolist()
        meanings, real = _pad([vocabulary.look_up_meanings(pieces[row].ids) for row in rows])
        summaries, tags = scout.sum_up(meanings, _pad([flags[row] for row in rows])[0], real[..., None].float())
        parts.append(summaries)
        valued = _pad([_mark_values(*passages[row][:2], pieces[row].stretches) for row in rows])[0]
        known = real & (valued.sum(1, keepdim=True) > 0)
        loss += 0.15 * binary_cross_entropy_with_logits(tags[known], valued[known], reduction="sum")
    summaries = torch.cat(parts)[order.argsort()].split([len(example.conversation.passages) for example in batch])
    as_new, as_old, likings, prompts = pad_sequence(list(summaries), batch_first=True).split(SUMMARY_PARTS, 2)
    count, size = as_new.shape[:2]
    turns, befores = np.zeros((2, count, size), int)
    right, counted = np.zeros((count, size, size), bool), np.zeros((count, size), bool)
    for row, example in enumerate(batch):
        own = np.array([passage.turn for passage in example.conversation.passages])
        turns[row], turns[row, : len(own)], befores[row, : len(own)] = own[-1] + 1, own, np.searchsorted(own, own)
        counted[row, : len(own)] = [passage.may_replace for passage in example.conversation.passages]
        # A passage that repeats the new value may be taken or left.
        counted[row, [place.passage for change in example.changes for place in change.news]] = False
        for change in example.changes:
            right[row, change.news[0].passage, [place.passage for place in change.olds]] = True
    gaps = turns[:, :, None] - turns[:, None]
    products = as_new.reshape(count, -1, SLOT_WIDTH) @ as_old.reshape(count, -1, SLOT_WIDTH).transpose(1, 2)
    scores = products.reshape(count, size, SLOTS, size, SLOTS).amax((2, 4))
    scores = scores + likings.gather(2, torch.from_numpy(find_ages(gaps)))
    scores = scores + pad(prompts, (0, 0, 1, 0)).gather(1, torch.from_numpy(befores)[..., None])
    weights = torch.from_numpy(counted | right.any(2)).float()
    return (loss + _measure_choices(scores, torch.from_numpy(gaps > 0), torch.from_numpy(right), weights)) / count


def _mark_values(example: Example, passage: int, stretches: list[tuple[int, int]]) -> np.ndarray:
    places = [it for change in example.changes for it in change.olds + change.news if it.passage == passage]
    return np.array([any(start < it.end and end > it.start for it in places) for start, end in stretches], np.float32)


def _measure_choices(scores: Tensor, allowed: Tensor, right: Tensor, weights: Tensor) -> Tensor:
    """Each row chooses one allowed column, or none. Any of its right columns will do."""
    every = pad(scores.masked_fill(~allowed, _NEVER), (1, 0)).logsumexp(2)
    chosen = scores.masked_fill(~right, _NEVER).logsumexp(2) * right.any(2)
    return ((every - chosen) * weights).sum()


def train_reader(draw: Callable[[], list[Sample]], epochs: int, vocabulary: Vocabulary) -> Reader:
    reader = Reader()

    def measure(batch: Sequence[Sample]) -> Tensor:
        inputs, real = _pad([vocabulary.look_up_embeddings(sample.excerpt.ids) for sample in batch])
        scores, joined = reader.read(inputs, _pad([sample.excerpt.marks for sample in batch])[0], real)
        allowed, right = (
            torch.from_numpy(np.stack([np.pad(table, (0, real.shape[1] - len(table))) for table in tables]))
            for tables in ([sample.excerpt.allowed for sample in batch], [sample.links for sample in batch])
        )
        loss = _measure_choices(scores, allowed, right, _pad([sample.weights for sample in batch])[0])
        targets = _pad([sample.joined for sample in batch])[0]
        known = real & (targets >= 0)
        return (loss + 0.3 * binary_cross_entropy_with_logits(joined[known], targets[known], reduction="sum")) / 16

    fresh = [*reader.mark.parameters(), *reader.head.parameters()]
    rates = [(list(reader.tuned.parameters()), 1.6e-4), (fresh, 1e-3)]
    _fit(reader, measure, lambda: _batch_by_length(draw()), epochs, rates, averaged=3)
    return reader


def _batch_by_length(samples: list[Sample]) -> list[list[Sample]]:
    batches: list[list[Sample]] = [[]]
    for sample in sorted(samples, key=lambda sample: len(sample.weights) * random.uniform(0.97, 1.03)):
        if len(batches[-1]) * max(60, len(sample.weights)) > _PIECES_IN_A_BATCH:
            batches.append([])
        batches[-1].append(sample)
    return batches


def _pad(rows: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    padded = pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True)
    return padded, torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]


def _fit(
    network: nn.Module,
    measure: Callable[..., Tensor],
    draw_batches: Callable[[], list[list]],
    epochs: int,
    rates: list[tuple[list[nn.Parameter], float]],
    averaged: int = 1,
) -> None:
    """Train with AdamW, at a rate that rises for a twentieth of the way and then falls to nothing.

    The network ends as the mean of its weights after the last `averaged` epochs, which is steadier than one.
    """
    optimiser = torch.optim.AdamW([{"params": group} for group, _ in rates], weight_decay=0.1, fused=True)
    mean = torch.optim.swa_utils.AveragedModel(network.train())
    for epoch in range(epochs):
        batches, losses = draw_batches(), []
        for step, batch in enumerate(random.sample(batches, len(batches)), 1):
            done = (epoch + step / len(batches)) / epochs
            for group, (_, rate) in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(20 * done, 1.05 * (1 - done))
            loss = measure(batch)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimiser.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}, {time.process_time():.0f} s: loss {np.mean(losses):.3f}", flush=True)
        if epoch >= epochs - averaged:
            mean.update_parameters(network)
    network.eval().load_state_dict(mean.module.state_dict())


def export_scout(scout: Scout, folder: Path) -> None:
    _export(scout, folder / "scout.onnx", meanings=torch.zeros(5, MEANING), flags=torch.zeros(5, FLAGS))


def export_reader(reader: Reader, folder: Path) -> None:
    """Write the reader with 8-bit weights. Seven bits are used, since some processors overflow on eight."""
    path = folder / "reader.onnx"
    _export(reader, path, inputs=torch.zeros(5, WIDTH), marks=torch.ones(5, MARKS))
    quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)


def _export(network: nn.Module, path: Path, **inputs: Tensor) -> None:
    sizes = {name: {0: f"{name}_count"} for name in inputs}
    torch.onnx.export(network, tuple(inputs.values()), path, input_names=list(inputs), dynamic_axes=sizes, dynamo=False)
