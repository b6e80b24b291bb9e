"""Makes the vocabulary: common word pieces, each with the teacher's reading of it and the encoder's input vector."""

from __future__ import annotations

import gzip
import json
import unicodedata
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerBase

from bloatscope.analysis.facts.language.vocabulary import EMBEDDING_STEP, MEANING
from bloatscope.tokens.text import _load_encoding
from scripts.fact_model.networks import ENCODER

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_PIECES = 80_000
_BATCH = 512
# The teacher knows other scripts only slightly. They keep their single letters.
_SCRIPTS = (
    "LATIN",
    "CYRILLIC",
    "CJK",
    "HIRAGANA",
    "KATAKANA",
    "HANGUL",
    "ARABIC",
    "DEVANAGARI",
    "GREEK",
    "HEBREW",
    "THAI",
)


def make_vocabulary(folder: Path, texts: list[str]) -> None:
    """Write the pieces and their two tables of vectors. Reading each piece alone aligns the languages."""
    tokenizer = AutoTokenizer.from_pretrained(TEACHER)
    pieces = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
    kept = choose_pieces(tokenizer, pieces, texts)
    teacher = AutoModel.from_pretrained(TEACHER).eval()
    rows = torch.tensor([[tokenizer.cls_token_id, at, tokenizer.sep_token_id] for at in kept])
    with torch.inference_mode():
        vectors = torch.cat([teacher(batch).last_hidden_state.mean(1) for batch in rows.split(_BATCH)]).numpy()
    vectors -= vectors.mean(0)
    variances, axes = np.linalg.eigh(np.cov(vectors.T))
    # Whitening by half keeps the large directions from drowning the rest.
    reduced = vectors @ (axes[:, -MEANING:] / variances[-MEANING:] ** 0.25)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "vectors.npy", np.clip(np.rint(reduced * 16 / reduced.std()), -127, 127).astype(np.int8))
    # The two models share their word pieces.
    embeddings = AutoModel.from_pretrained(ENCODER).get_input_embeddings().weight.detach().numpy()
    np.save(folder / "embeddings.npy", pack_embeddings(embeddings[kept]))
    listed = json.dumps([(pieces[at][0], round(pieces[at][1], 2)) for at in kept], ensure_ascii=False)
    (folder / "pieces.json.gz").write_bytes(gzip.compress(listed.encode(), mtime=0))


def choose_pieces(tokenizer: PreTrainedTokenizerBase, pieces: list[tuple[str, float]], texts: list[str]) -> list[int]:
    """Return the teacher's ids of the pieces to keep.

    The teacher spreads its pieces over a hundred languages. Those of the training texts come first, and then
    those that are common by its own count or in OpenAI's vocabulary, which reflects what people write to models.
    """
    used = {piece for ids in tokenizer(texts, add_special_tokens=False)["input_ids"] for piece in ids}
    encoding = _load_encoding("o200k_base")

    def rate(at: int) -> float:
        piece, log_frequency = pieces[at]
        tokens = encoding.encode_ordinary(piece.replace("▁", " "))
        common = 0 if len(tokens) > 1 else 3.5 - 2 * tokens[0] / encoding.n_vocab
        return log_frequency + common + 9 * (at in used) + 2 * (len(piece) == 1)

    usable = sorted((at for at, (piece, _) in enumerate(pieces[:-1]) if at > 3 and _is_usable(piece)), key=rate)
    return [tokenizer.unk_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id, *usable[::-1]][:_PIECES]


def pack_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """Store the encoder's input vectors in four bits a number, as `Vocabulary.look_up_embeddings` reads them."""
    embeddings = embeddings - embeddings.mean(1, keepdims=True)
    # Sixteen steps of a third of the deviation lose least of a normal distribution.
    steps = np.clip(np.rint(embeddings.std(1, keepdims=True) * 0.335 / EMBEDDING_STEP), 1, 255)
    high, low = np.split(np.clip(np.rint(embeddings / (steps * EMBEDDING_STEP) + 7.5), 0, 15), 2, axis=1)
    return np.concatenate([high * 16 + low, steps], axis=1).astype(np.uint8)


def _is_usable(piece: str) -> bool:
    letters = piece.lstrip("▁")
    known = all(not letter.isalpha() or unicodedata.name(letter, "").startswith(_SCRIPTS) for letter in letters)
    return known or len(piece) == 1
