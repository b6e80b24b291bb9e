"""Generates conversations, and lists settings under which each trim acts on them."""

from hypothesis import strategies as st

from bloatscope.trims import TRIMS
from tests.support.conversations import request_in

TOOLS = ["get_order", "cancel_order", "search_docs", "track_parcel"]
POLICY = "Returns are free within thirty days of delivery, for every item that is unused and in its box. " * 4
RULES, LOST_RULE = "You must confirm before cancelling.", "Never refund more than 500 euros."
SPELLINGS = [
    # That one needs a window, which not every model's entry has.
    *(name for name in TRIMS if name != "tool-budget"),
    *("drop-superseded:mode=mark", "project-fields:fields=status", "manifest:k=0", "top-passages:k=1"),
    *("tool-search:k=1", "isolate:steps=1", "working-state:keep=2", "summarize:keep=1", "summarize:keep=3"),
    *("sliding-window:messages=1", "sliding-window:messages=4", "mask-results:keep=0", "mask-results:keep=1,step=2"),
    "tool-budget:window=9",
    "shrink-results:limit=200",
    "drop-unused-tools:tools=get_order",
]

said = st.sampled_from(["Yes.", "Ship it to 14 Alder Road, Leeds.", "No, ship it to 7 Priory Gardens, York instead."])
asked = said | st.just(f"Read <doc>{POLICY}</doc> and <doc>{POLICY.upper()}</doc> then answer.")
results = st.builds(
    lambda status, note: {"order_id": "W1001", "status": status, "note": note},
    st.sampled_from(["pending", "shipped", "cancelled"]),
    st.sampled_from(["", POLICY]),
) | st.just({"error": "not found"})
calls = st.lists(st.tuples(st.sampled_from(TOOLS[:3]), st.just({"id": "W1001"}), results), min_size=1, max_size=3)
tool_step = st.tuples(st.just("tools"), st.sampled_from(["", "One moment."]), calls).map(lambda turn: [turn])
talk_step = st.tuples(said, asked).map(lambda texts: [("assistant", texts[0]), ("user", texts[1])])
conversations = st.builds(
    lambda first, steps: [("user", first), *(turn for step in steps for turn in step)],
    asked,
    st.lists(tool_step | talk_step, max_size=7),
)

LOOKUPS = [
    ("user", "Where is it?"),
    *(("tools", "", [("get_order", {"id": f"W{n}"}, {"note": POLICY})]) for n in range(3)),
]
LIST_KEYS = {"openai-responses": "input", "gemini": "contents"}


def make_request(dialect, turns=LOOKUPS, forced=None):
    request = request_in(dialect, RULES, TOOLS, turns, forced)
    request.pop("stream", None)
    return request


def drop_thinking(request):
    """Replay sends recorded thinking on neither side, since it was signed with the untrimmed input."""
    for message in request.get("messages", ()):
        if isinstance(message["content"], list):
            message["content"] = [part for part in message["content"] if part.get("type") != "thinking"]
    return request
