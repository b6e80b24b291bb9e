"""Cuts a text of any language into word pieces, and looks up their vectors."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from bloatscope.text.fields import Stretch

Floats = NDArray[np.float32]
Indexes = NDArray[np.int64]

MEANING, WIDTH = 128, 384
"""How many numbers a piece has for the scout, and for the reader."""
EMBEDDING_STEP = 1 / 4096
OPENING, SEPARATOR = 1, 2
"""The ids of the pieces that open the reader's input and part its messages."""
_MOST_PIECES = 100


class Pieces(NamedTuple):
    ids: list[int]
    stretches: list[Stretch]


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        pieces = json.loads(gzip.decompress((folder / "pieces.json.gz").read_bytes()))
        self._tokenizer = Tokenizer(models.Unigram([tuple(piece) for piece in pieces], 0))
        self._tokenizer.normalizer = normalizers.Sequence(
            [normalizers.NFKC(), normalizers.Replace(Regex(r"(?:\s|\*\*)+"), " "), normalizers.Strip()]
        )
        self._tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        self._vectors = np.load(folder / "vectors.npy", mmap_mode="r").view(np.ndarray)
        self._halves = np.load(folder / "embeddings.npy", mmap_mode="r").view(np.ndarray)

    def cut(self, passage: str) -> Pieces:
        pieces = self._tokenizer.encode(passage)
        return Pieces(pieces.ids[:_MOST_PIECES], pieces.offsets[:_MOST_PIECES])

    def look_up_meanings(self, ids: list[int]) -> Floats:
        meanings: Floats = self._vectors[ids] * np.float32(1 / 16)
        return meanings

    def look_up_embeddings(self, ids: list[int]) -> Floats:
        """Return the reader's inputs. Two 4-bit numbers are stored in each byte, and a row's scale in its last."""
        rows = self._halves[ids]
        numbers = np.concatenate([rows[:, :-1] >> 4, rows[:, :-1] & 15], axis=1).astype(np.float32)
        inputs: Floats = (numbers - 7.5) * (rows[:, -1:] * np.float32(EMBEDDING_STEP))
        return inputs
