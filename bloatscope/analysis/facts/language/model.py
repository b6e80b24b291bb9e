"""Runs the four small networks that ship in data/facts. scripts/fact_model makes them."""

from __future__ import annotations

from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime

from bloatscope.analysis.facts.language.conversation import READER_WIDTH, SUBJECT_REACH, Conversation
from bloatscope.analysis.facts.language.excerpts import cut_excerpt
from bloatscope.analysis.facts.language.mentions import ParsedText, parse_text
from bloatscope.analysis.facts.language.pairs import EVIDENCE, Pairs
from bloatscope.analysis.facts.language.vocabulary import Floats, Vocabulary
from bloatscope.paths import find_app_root

_PASSAGES_KEPT = 2048
_READINGS_KEPT = 512
_PAIRS_AT_ONCE = 20_000


class LanguageModel:
    """Each passage is read alone and on one thread, so a result never depends on what else is being analysed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.vocabulary = Vocabulary(folder)
        self._tagger = self._open("tagger")
        self.parse = lru_cache(_PASSAGES_KEPT)(self._parse)
        self._read = lru_cache(_READINGS_KEPT)(self._run_reader)
        self._verify = lru_cache(_PASSAGES_KEPT)(self._run_verifier)

    @cached_property
    def _reader(self) -> onnxruntime.InferenceSession:
        return self._open("reader")

    @cached_property
    def _scorer(self) -> onnxruntime.InferenceSession:
        return self._open("scorer")

    @cached_property
    def _verifier(self) -> onnxruntime.InferenceSession:
        return self._open("verifier")

    def _open(self, name: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self._folder / f"{name}.onnx", options, ["CPUExecutionProvider"])

    def _parse(self, text: str) -> ParsedText:
        return parse_text(text, self.vocabulary, lambda words: self._tagger.run(None, {"words": words})[0])

    def score_pairs(self, conversation: Conversation, pairs: Pairs) -> Floats:
        """Return each pair's log odds against there being no change: without its answer, and with it."""
        read = [self._read(words.tobytes(), spans.tobytes()) for words, spans in conversation.list_reader_inputs()]
        places, passages = (np.pad(np.concatenate(parts), ((1, 0), (0, 0))) for parts in zip(*read, strict=True))
        scores = []
        for start in range(0, len(pairs.rows), _PAIRS_AT_ONCE):
            rows, evidence = (table[start : start + _PAIRS_AT_ONCE] for table in pairs)
            scores += self._scorer.run(
                None, {"places": places, "passages": passages, "rows": rows, "evidence": evidence}
            )
        return np.concatenate(scores)

    def _run_reader(self, words: bytes, spans: bytes) -> list[Floats]:
        given = {
            "words": np.frombuffer(words, np.float32).reshape(-1, READER_WIDTH),
            "spans": np.frombuffer(spans, np.int64).reshape(-1, 2 + 2 * SUBJECT_REACH),
        }
        return list(self._reader.run(None, given))

    def verify(self, conversation: Conversation, pairs: Pairs, index: int) -> float:
        """Return the verifier's log odds that one pair is a change."""
        pieces, marks = cut_excerpt(conversation, pairs.rows[index], self.vocabulary)
        return self._verify(tuple(pieces), marks.tobytes(), pairs.evidence[index, :EVIDENCE].tobytes())

    def _run_verifier(self, pieces: tuple[int, ...], marks: bytes, evidence: bytes) -> float:
        given = {
            "inputs": self.vocabulary.look_up(list(pieces)),
            "marks": np.frombuffer(marks, np.float32).reshape(len(pieces), -1),
            "evidence": np.frombuffer(evidence, np.float32),
        }
        return float(self._verifier.run(None, given)[0][0])


@cache
def load_model() -> LanguageModel:
    onnxruntime.disable_telemetry_events()
    return LanguageModel(find_app_root() / "data" / "facts")
