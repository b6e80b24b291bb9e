"""The keys by which the pieces of a run, and the runs that share a call, find each other without being read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import accumulate

from bloatscope.loading.identity.calls import key_response
from bloatscope.loading.identity.pieces import Piece
from ingest.conversations import CONVINCING_LENGTH, CONVINCING_TURNS, list_turns, spell_turn
from ingest.identity import ID_LENGTH, Links
from ingest.jsonio import digest
from ingest.model import Block, Call, Role, Run, expand


def list_claims(run: Run) -> set[str]:
    """Lists the ids that pieces of this run may carry."""
    return {run_id[:ID_LENGTH] for run_id in (run.id, *run.absorbs)}


def list_links(piece: Piece) -> Links:
    run = piece.run
    start = run.calls[0].started_at if run.calls else None
    sought = {_key("id", claim) for claim in list_claims(run)}
    sought |= {_key("response", key) for call in run.calls if (key := key_response(call))}
    sought |= {_key("name", run.name, origin, start) for origin in piece.origins}
    offered: set[int] = set()
    if run.inferred:
        for call, offers, seeks in _link_calls(run):
            offered |= offers
            sought |= seeks
            if call.started_at is not None:
                sought.add(_key("time", call.started_at, call.usage.input, call.usage.output))
        offered |= {_key("call", call.id) for call in run.calls if call.started_at is None}
        sought |= {_key("call", call.id) for call in run.calls[-1:] if call.started_at is None}
    elif not run.grows:
        # A longer copy in another file offers the key that a shorter one seeks.
        replies = (" ".join(block.key for block in run.output(call)) for call in run.calls)
        *beginnings, whole = (_key("copy", so_far) for so_far in accumulate(replies, digest, initial=run.name))
        offered, sought = set(beginnings[1:]), sought | {whole}
    return Links(sorted(offered - sought), sorted(sought))


def find_pairs(links: Sequence[Links]) -> Iterator[list[int]]:
    """Yields, by index, the pieces that hold one key which at least one of them seeks."""
    holders: dict[int, list[int]] = defaultdict(list)
    for index, own in enumerate(links):
        for key in own.sought:
            holders[key].append(index)
    for index, own in enumerate(links):
        for key in holders.keys() & own.offered:
            holders[key].append(index)
    return (indexes for indexes in holders.values() if len(indexes) > 1)


def _link_calls(run: Run) -> Iterator[tuple[Call, set[int], set[int]]]:
    """Each call offers how it ended. One whose predecessor the run lacks seeks each way in which that may have."""
    turns = {at: spell_turn(block) for at, block in enumerate(run.blocks) if list_turns([block])}
    endings: set[int] = set()
    for call in run.calls:
        sent = [at for at in expand(call.spans) if at in turns]
        said = [*sent, *(at for at in range(*call.reply) if at in turns)]
        spoken = [(run.blocks[at], turns[at]) for at in said]
        # A request can also carry on from a call whose reply is not logged, or was rewritten.
        offers = _key_ending(spoken, len(said)) | _key_ending(spoken, len(sent))
        offers |= {_key("state", state) for state in (call.response_id, call.continues) if state}
        from_model = [block.role is Role.ASSISTANT for block, _ in spoken[: len(sent)]]
        edges = [end for end in range(1, len(sent)) if from_model[end] != from_model[end - 1]]
        seeks = {_key("state", call.continues)} if call.continues else set()
        if edges and endings.isdisjoint(key for end in edges[-2:] for key in _key_ending(spoken, end)):
            seeks.update(key for end in edges for key in _key_ending(spoken, end))
        if call.error and call is run.calls[-1]:
            seeks |= _key_ending(spoken, len(sent))
        yield call, offers, seeks - endings
        endings |= offers


def _key_ending(spoken: list[tuple[Block, str]], end: int) -> set[int]:
    if not end:
        return set()
    keys = {_key("turns", *(turn for _, turn in spoken[max(0, end - CONVINCING_TURNS) : end]))}
    block, turn = spoken[end - 1]
    if block.role is Role.ASSISTANT:
        # A short window or a summary keeps fewer turns.
        shorter: Iterable[str] = (turn for _, turn in spoken[max(0, end - 2) : end])
        keys.add(_key("turns", *([turn] if block.call_id or len(block.text) >= CONVINCING_LENGTH else shorter)))
    return keys


def _key(*parts: object) -> int:
    text = "\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)
