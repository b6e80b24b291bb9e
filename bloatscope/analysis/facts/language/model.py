"""Runs the two networks that ship in data/facts. scripts/fact_model makes them."""

from __future__ import annotations

from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime

from bloatscope.analysis.facts.language.excerpts import Excerpt
from bloatscope.analysis.facts.language.leads import FLAGS, flag_pieces
from bloatscope.analysis.facts.language.passages import Passage
from bloatscope.analysis.facts.language.vocabulary import Floats, Vocabulary
from bloatscope.paths import find_app_root

_PASSAGES_KEPT = 8192
_EXCERPTS_KEPT = 128


class LanguageModel:
    """Each text is read alone and on one thread, so a result never depends on what else is being analysed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.vocabulary = Vocabulary(folder)
        self.cut = lru_cache(_PASSAGES_KEPT)(self.vocabulary.cut)
        self._sum_up = lru_cache(_PASSAGES_KEPT)(self._run_scout)
        self._read = lru_cache(_EXCERPTS_KEPT)(self._run_reader)

    @cached_property
    def _scout(self) -> onnxruntime.InferenceSession:
        return self._open("scout")

    @cached_property
    def _reader(self) -> onnxruntime.InferenceSession:
        return self._open("reader")

    def _open(self, name: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self._folder / f"{name}.onnx", options, ["CPUExecutionProvider"])

    def sum_up(self, passages: list[Passage]) -> Floats:
        flagged = zip(passages, flag_pieces(passages, self.cut), strict=True)
        return np.stack([self._sum_up(passage.text, flags.tobytes()) for passage, flags in flagged])

    def _run_scout(self, passage: str, flags: bytes) -> Floats:
        given = {
            "meanings": self.vocabulary.look_up_meanings(self.cut(passage).ids),
            "flags": np.frombuffer(flags, np.float32).reshape(-1, FLAGS),
        }
        summary: Floats = self._scout.run(None, given)[0]
        return summary

    def read(self, excerpt: Excerpt) -> list[Floats]:
        """Return the log odds that a row's piece is replaced by a column's, and that a piece continues a value."""
        return self._read(tuple(excerpt.ids), excerpt.marks.tobytes())

    def _run_reader(self, ids: tuple[int, ...], marks: bytes) -> list[Floats]:
        given = {
            "inputs": self.vocabulary.look_up_embeddings(list(ids)),
            "marks": np.frombuffer(marks, np.float32).reshape(len(ids), -1),
        }
        return list(self._reader.run(None, given))


@cache
def load_model() -> LanguageModel:
    onnxruntime.disable_telemetry_events()
    return LanguageModel(find_app_root() / "data" / "facts")
