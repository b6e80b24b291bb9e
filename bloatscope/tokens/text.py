"""Tokenizes text with the vocabularies that ship in `data/`, so that counting needs no network."""

from __future__ import annotations

import os
from functools import cache, lru_cache

import tiktoken

from bloatscope.paths import find_app_root

# The tokenizer's pattern overflows its stack on a very long run of one character.
_LONGEST_PIECE = 20_000


@cache
def _load_encoding(name: str) -> tiktoken.Encoding:
    os.environ["TIKTOKEN_CACHE_DIR"] = str(find_app_root() / "data" / "vocab")
    return tiktoken.get_encoding(name)


@lru_cache(maxsize=8192)
def _count_piece(text: str, vocabulary: str) -> int:
    return len(_load_encoding(vocabulary).encode_ordinary(text))


def count_text(text: str, vocabulary: str = "o200k_base") -> int:
    if len(text) <= _LONGEST_PIECE:
        return _count_piece(text, vocabulary)
    return sum(_count_piece(text[at : at + _LONGEST_PIECE], vocabulary) for at in range(0, len(text), _LONGEST_PIECE))
