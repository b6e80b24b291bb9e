"""Splits a text of any language into words, and gives each word a vector of its meaning and its shape."""

from __future__ import annotations

import gzip
import json
import re
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from bloatscope.text.fields import Stretch

Floats = NDArray[np.float32]
Indexes = NDArray[np.int64]

MEANING = 128
"""How many numbers of a word's vector say what it means. Those of its shape follow."""
EMBEDDING_STEP = 1 / 4096
OPENING, SEPARATOR = 1, 2
"""The ids of the pieces that open the verifier's input and part its texts."""
_SCALE = 1 / 16
# In these scripts no space parts a value from the words or the endings around it.
_UNSPACED = "\u0e00-\u0e7f\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963])"
_WORD = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|{_LETTER}+(?:(?:[.:@/+-]|(?<=\d),(?=\d)){_LETTER}+)*|\n+|[^\s*]")
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        *(r"^\d+$", r"\d", r"^\d\d?$", r"\d{4}", r"^\d.*[^\W\d]", r"^[^\W\d].*\d", r"\d[.,]\d", r"\d:\d"),
        *(
            r"\w-\w",
            r"\w/\w",
            r"[^\W\d]\.\w",
            r"\w@\w",
            "_",
            r"^\W",
            r"^[?\uff1f؟]",
            r"^[.!。\uff01]",
            "^\n",
            r"^[`\"“”«»「」]",
        ),
        *(r"[$€£¥₹%]", r"^.{9}", f"[{_UNSPACED}]"),
    )
]
WORD_WIDTH = MEANING + len(_SHAPES) + 4
_LONGEST_WORD = 60


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        pieces = json.loads(gzip.decompress((folder / "pieces.json.gz").read_bytes()))
        self._tokenizer = Tokenizer(models.Unigram([tuple(piece) for piece in pieces], 0))
        self._tokenizer.normalizer = normalizers.NFKC()
        self._tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        self._vectors = np.load(folder / "vectors.npy", mmap_mode="r").view(np.ndarray)
        self._halves = np.load(folder / "embeddings.npy", mmap_mode="r").view(np.ndarray)
        self.embed = lru_cache(maxsize=50_000)(self._embed)

    def split(self, text: str) -> list[Stretch]:
        """Return the start and end of each word, punctuation mark and line break."""
        found: list[Stretch] = []
        for match in _WORD.finditer(text):
            if match.lastgroup:
                ends = sorted({match.start() + end for _, end in self._tokenizer.encode(match[0]).offsets})
                found += zip([match.start(), *ends], ends, strict=False)
            else:
                found.append(match.span())
        return found

    def cut_pieces(self, text: str) -> list[tuple[int, int, int]]:
        """Return the id, start and end of each word piece."""
        pieces = self._tokenizer.encode(text)
        return [(piece, *offsets) for piece, offsets in zip(pieces.ids, pieces.offsets, strict=True)]

    def look_up(self, pieces: list[int]) -> Floats:
        """Return the verifier's inputs. Two 4-bit numbers are stored in each byte, and a row's scale in its last."""
        rows = self._halves[pieces]
        numbers = np.concatenate([rows[:, :-1] >> 4, rows[:, :-1] & 15], axis=1).astype(np.float32)
        inputs: Floats = (numbers - 7.5) * (rows[:, -1:] * np.float32(EMBEDDING_STEP))
        return inputs

    def _embed(self, word: str) -> Floats:
        word = word[:_LONGEST_WORD].strip("\n") or "\n"
        spellings = [self._tokenizer.encode(spelling) for spelling in dict.fromkeys((word.lower(), word))]
        pieces = min(spellings, key=len)
        weights = np.array([len(piece.lstrip("▁")) + 0.01 for piece in pieces.tokens])
        meaning = weights @ self._vectors[pieces.ids] * (_SCALE / weights.sum())
        shape = [bool(pattern.search(word)) for pattern in _SHAPES]
        letters = [word[0].isupper(), word.isupper() and len(word) > 1, len(pieces) > 1, len(pieces) > 2]
        return np.concatenate([meaning, shape, letters], dtype=np.float32)
