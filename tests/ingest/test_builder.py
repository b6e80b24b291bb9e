from hypothesis import given
from hypothesis import strategies as st

from ingest.builder import RunBuilder
from ingest.model import Call, Kind, Role, Run, Seam, compress, expand, make_block

BLOCKS = st.builds(
    make_block,
    st.just(Kind.TEXT),
    st.sampled_from([Role.SYSTEM, Role.USER, Role.ASSISTANT]),
    st.sampled_from(["yes", "no", "rule", "task"]),
    seam=st.sampled_from(Seam),
)
REQUESTS = st.lists(
    st.tuples(st.sampled_from(["main", "side"]), st.lists(BLOCKS, max_size=8), st.lists(BLOCKS, max_size=2))
)


def said(text, role=Role.USER):
    return make_block(Kind.TEXT, role, text)


def built(requests):
    builder = RunBuilder()
    for thread, blocks, reply in requests:
        builder.request(Call(thread=thread), blocks, reply)
    return builder.build(Run(id="r", name="r", format="test"))


@given(REQUESTS)
def test_every_call_gives_back_exactly_what_it_sent(requests):
    run = built(requests)
    for call, (_, blocks, reply) in zip(run.calls, requests, strict=True):
        assert run.input(call) == blocks
        assert [b.key for b in run.output(call)] == [b.key for b in reply]
        assert len(set(call.positions())) == len(blocks)


@given(st.lists(st.integers(0, 30)))
def test_ranges_keep_positions_and_their_order(positions):
    assert list(expand(compress(positions))) == positions


def test_a_growing_conversation_holds_each_message_once():
    history, requests = [said("rule", Role.SYSTEM)], []
    for turn in range(50):
        reply = said(f"answer {turn}", Role.ASSISTANT)
        requests.append(("main", [*history, said("yes")], [reply]))
        history += [said("yes"), reply]
    run = built(requests)
    assert len(run.blocks) == 101
    assert run.calls[-1].spans == ((0, 100),)


def test_messages_that_survive_a_cut_keep_their_positions():
    turns = [said("yes"), said("a", Role.ASSISTANT), said("yes"), said("b", Role.ASSISTANT)]
    run = built([("main", turns, []), ("main", [*turns[2:], said("go on")], [])])
    assert run.call(2).positions() == [2, 3, 4]


def test_threads_share_no_positions():
    run = built([("main", [said("task")], []), ("side", [said("task")], [])])
    assert not set(run.call(1).positions()) & set(run.call(2).positions())
