"""A request as JSON, curl or Python, and a trim as another product's settings. No key is ever written out."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Sequence
from pprint import pformat
from urllib.parse import quote

from msgspec import Struct

from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.providers.wire import Route, find_route
from bloatscope.replay.plan import Plan, Side
from bloatscope.trims.base import Trim
from bloatscope.trims.drop_unused_tools import DropUnusedTools
from bloatscope.trims.mask_results import MaskResults
from bloatscope.trims.sliding_window import SlidingWindow
from bloatscope.trims.summarize import Summarize
from bloatscope.trims.tool_budget import ToolBudget
from bloatscope.trims.tool_search import ToolSearch
from ingest.dialects import anthropic, bedrock, gemini
from ingest.jsonio import JsonObject, make_printable
from ingest.model import Kind

FORMATS = {"json": "JSON", "curl": "curl", "python": "Python"}
_ANTHROPIC, _LANGCHAIN = "Anthropic", "LangChain"
_CONTROL = re.compile(r"[\x7f-\x9f]")
_SLIDING_WINDOW = """from langchain_core.messages import trim_messages

opening = 1 + [message.type for message in messages].index("human")
rest = messages[opening:]
recent = trim_messages(rest, max_tokens={messages}, token_counter=len, start_on=("human", "ai"))
messages = messages[:opening] + (recent or rest)"""


class Snippet(Struct, frozen=True):
    product: str
    code: str
    remark: str
    """Says where it goes, and how it differs from the trim."""


def export_request(side: Side, form: str) -> str:
    body = make_printable(json.dumps(side.request, indent=2, ensure_ascii=False))
    body = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", body)
    if form == "json":
        return body
    route = _find_route(side)
    if form == "curl":
        lines = [f"curl {shlex.quote(route.url)}"]
        lines += [f"-H {shlex.quote(f'{name}: {value}')}" for name, value in route.headers.items()]
        lines += [f'-H "{route.key_header}: {route.key_prefix}${route.key_variable}"'] if route.key_variable else []
        # No line of indented JSON can be the bare word that ends the text, and the quotes stop all expansion.
        return " \\\n  ".join([*lines, "--data-binary @- <<'JSON'"]) + f"\n{body}\nJSON\n"
    key = f"headers[{route.key_header!r}] = {route.key_prefix!r} + os.environ[{route.key_variable!r}]\n"
    return (
        "import json\nimport os\nfrom urllib.request import Request, urlopen\n\n"
        f"body = {pformat(side.request, width=110, sort_dicts=False)}\n\n"
        f"headers = {route.headers!r}\n{key if route.key_variable else ''}"
        f"with urlopen(Request({route.url!r}, json.dumps(body).encode(), headers)) as response:\n"
        "    print(response.read().decode())\n"
    )


def write_command(plan: Plan, judge: str, steps: int | None = 1) -> str:
    """Write the command for the same replay. It cannot hold edits by hand."""
    words = ["bloatscope", "replay", plan.context.run.id, "--call", str(plan.context.number)]
    words += [word for trim in plan.recipe.trims for word in ("--trim", trim)]
    words += [word for position in plan.recipe.without for word in ("--without", str(position))]
    words += [] if steps == 1 else ["--steps", str(steps or "all")]
    return shlex.join([*words, "--judge", judge])


def _find_route(side: Side) -> Route:
    """With no model connected, a request goes to the provider whose dialect it is in."""
    plan, model = side.plan, side.plan.call.model or "MODEL"
    if plan.dialect == bedrock.NAME:
        url = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{quote(model, safe='')}/converse"
        return Route(url, {"Content-Type": "application/json"}, "Authorization", "Bearer ", "AWS_BEARER_TOKEN_BEDROCK")
    provider = {anthropic.NAME: Provider.ANTHROPIC, gemini.NAME: Provider.GEMINI}.get(plan.dialect, Provider.OPENAI)
    endpoint = plan.endpoint or Endpoint(provider, model.rpartition("/")[2])
    route = find_route(endpoint, plan.dialect, side.request)
    keyless = endpoint.provider is Provider.COMPATIBLE and not (endpoint.key or endpoint.is_azure)
    return route._replace(key_variable="") if keyless else route


def write_own_code(trims: Sequence[Trim]) -> Snippet | None:
    """Write the code that applies the very same trims in an agent. A trim with hindsight cannot run there."""
    if not (usable := [trim for trim in trims if not trim.hindsight]):
        return None
    lines, state, remark = ["import bloatscope", ""], "", "It runs the same code as this replay."
    if any(trim.NEEDS_MODEL or trim.NEEDS_EARLIER_CALLS for trim in usable):
        needs_model = any(trim.NEEDS_MODEL for trim in usable)
        lines += [f"state = bloatscope.TrimState({'ask_model' * needs_model})  # Make one for each conversation.", ""]
        state = ", state"
        remark += " `ask_model` is your function from a prompt to a model's text." * needs_model
    lines += [
        "# Before each call to the model:",
        f"request = bloatscope.trim(request, {list(map(str, usable))!r}{state})",
    ]
    if len(usable) < len(trims):
        remark += " Trims that use hindsight are left out."
    return Snippet("Bloatscope", "\n".join(lines), remark)


def list_equivalents(plan: Plan, trim: Trim) -> list[Snippet]:
    """List the nearest settings in other products, if they have any."""
    match trim:
        case MaskResults(keep=keep, step=step):
            steps = " It has no step: `clear_at_least` spares the cache in a similar way." if step > 1 else ""
            return _write_clearing({"type": "tool_uses", "value": max(keep, 1)}, 0, keep, steps)
        case ToolBudget(share=share):
            tokens = max(1, int(share * (trim.window or plan.context.ledger.count(plan.context.number).window or 0)))
            remark = " It measures the whole input, and clears results where the trim outlines them."
            return _write_clearing({"type": "input_tokens", "value": tokens}, tokens, 3, remark)
        case ToolSearch(k=k):
            search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
            code = f'tools = [\n    {search!r},\n    *(tool | {{"defer_loading": True}} for tool in tools),\n]'
            return [
                Snippet(_ANTHROPIC, code, "The model writes the search itself, which takes a step."),
                _write_middleware(f"LLMToolSelectorMiddleware(max_tools={k})", "A model picks the tools, not BM25."),
            ]
        case Summarize(keep=keep):
            edit = _write_context_edit("compact-2026-01-12", {"type": "compact_20260112"})
            summary = f'SummarizationMiddleware(model, trigger=("messages", {2 * keep}), keep=("messages", {keep}))'
            return [
                Snippet(_ANTHROPIC, edit, "It starts at 150,000 input tokens unless you give a `trigger`."),
                _write_middleware(summary, "It uses its own prompt."),
            ]
        case SlidingWindow(messages=messages):
            remark = (
                "It also keeps the user's first message, and keeps all if the last tool results alone are too many."
            )
            return [Snippet(_LANGCHAIN, _SLIDING_WINDOW.format(messages=messages), remark)]
        case DropUnusedTools():
            kept = sorted(str(block.name) for block in plan.trimmed.blocks if block.kind is Kind.TOOL_SCHEMA)
            code = f"needed = {pformat(kept, compact=True)}\ntools = [tool for tool in tools if tool.name in needed]"
            return [Snippet(_LANGCHAIN, code, "Other tasks may need other tools: try a tag as the scope first.")]
    return []


def _write_clearing(trigger: JsonObject, tokens: int, keep: int, remark: str) -> list[Snippet]:
    edit = {"type": "clear_tool_uses_20250919", "trigger": trigger, "keep": {"type": "tool_uses", "value": keep}}
    editing = f"ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger={tokens}, keep={keep})])"
    return [
        Snippet(_ANTHROPIC, _write_context_edit("context-management-2025-06-27", edit), f"Context editing.{remark}"),
        _write_middleware(editing, remark.strip()),
    ]


def _write_context_edit(beta: str, edit: JsonObject) -> str:
    fields = "".join(f"    {json.dumps(key)}: {json.dumps(value)},\n" for key, value in edit.items())
    call = f'client.beta.messages.create(\n    **request, betas=["{beta}"], context_management={{"edits": [edit]}}\n)'
    return f"edit = {{\n{fields}}}\n{call}"


def _write_middleware(call: str, remark: str) -> Snippet:
    names = ", ".join(sorted(re.findall(r"([A-Z]\w+)\(", call)))
    imports = f"from langchain.agents import create_agent\nfrom langchain.agents.middleware import {names}"
    return Snippet(_LANGCHAIN, f"{imports}\n\nagent = create_agent(model, tools, middleware=[{call}])", remark)
