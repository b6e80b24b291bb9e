"""A request as JSON, curl or Python, and a trim as another product's settings. No key is ever written out."""

from __future__ import annotations

import json
import re
import shlex
from pprint import pformat
from urllib.parse import quote

from msgspec import Struct

from bloatscope.providers.client import ROUTES, beta_headers
from bloatscope.providers.endpoints import Provider
from bloatscope.replay.plan import Plan, Side
from bloatscope.trims.base import Trim
from bloatscope.trims.drop_unused_tools import DropUnusedTools
from bloatscope.trims.mask_results import MaskResults
from bloatscope.trims.sliding_window import SlidingWindow
from bloatscope.trims.summarize import Summarize
from bloatscope.trims.tool_budget import ToolBudget
from bloatscope.trims.tool_search import ToolSearch
from ingest.dialects import anthropic, bedrock, gemini
from ingest.jsonio import JsonObject, printable
from ingest.model import Kind

FORMATS = {"json": "JSON", "curl": "curl", "python": "Python"}
_ANTHROPIC, _LANGCHAIN = "Anthropic", "LangChain"
_CONTROL = re.compile(r"[\x7f-\x9f]")


class Snippet(Struct, frozen=True):
    product: str
    code: str
    """Python."""
    remark: str
    """Where it goes, and how it differs from the trim."""


def export_request(side: Side, form: str) -> str:
    body = printable(json.dumps(side.request, indent=2, ensure_ascii=False))
    body = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", body)
    if form == "json":
        return body
    url, header, variable, extra = _destination(side)
    if form == "curl":
        lines = [
            f"curl {shlex.quote(url)}",
            *(f"-H {shlex.quote(f'{name}: {value}')}" for name, value in extra.items()),
        ]
        lines += [f'-H "{header}${variable}"'] if variable else []
        # No line of indented JSON can be the bare word that ends the text, and the quotes stop all expansion.
        return " \\\n  ".join([*lines, "--data-binary @- <<'JSON'"]) + f"\n{body}\nJSON\n"
    name, _, prefix = header.partition(": ")
    key = f"headers[{name!r}] = {prefix!r} + os.environ[{variable!r}]\n" if variable else ""
    return (
        "import json\nimport os\nfrom urllib.request import Request, urlopen\n\n"
        f"body = {pformat(side.request, width=110, sort_dicts=False)}\n\nheaders = {extra!r}\n{key}"
        f"with urlopen(Request({url!r}, json.dumps(body).encode(), headers)) as response:\n"
        "    print(json.dumps(json.load(response), indent=2))\n"
    )


def write_command(plan: Plan, judge: str) -> str:
    """The same replay from a terminal, but for edits by hand."""
    words = ["bloatscope", "replay", plan.context.run.id, "--call", str(plan.context.number)]
    words += [word for trim in plan.recipe.trims for word in ("--trim", trim)]
    words += [word for position in plan.recipe.without for word in ("--without", str(position))]
    return shlex.join([*words, "--judge", judge])


def _destination(side: Side) -> tuple[str, str, str | None, dict[str, str]]:
    """The address, the header that takes the key, the variable that holds it, and the other headers."""
    plan, bearer, extra = side.plan, "Authorization: Bearer ", {"Content-Type": "application/json"}
    model = quote(plan.call.model or "MODEL", safe="")
    if plan.endpoint and plan.endpoint.url:
        variable = Provider.COMPATIBLE.key_variable if plan.endpoint.key else None
        return plan.endpoint.url + ROUTES[plan.dialect], bearer, variable, extra
    match plan.dialect:
        case anthropic.NAME:
            extra |= {"anthropic-version": "2023-06-01"} | beta_headers(side.request)
            return "https://api.anthropic.com/v1/messages", "x-api-key: ", Provider.ANTHROPIC.key_variable, extra
        case gemini.NAME:
            url = f"https://generativelanguage.googleapis.com/v1beta/models/{model}:generateContent"
            return url, "x-goog-api-key: ", "GEMINI_API_KEY", extra
        case bedrock.NAME:
            url = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{model}/converse"
            return url, bearer, "AWS_BEARER_TOKEN_BEDROCK", extra
    return f"https://api.openai.com/v1{ROUTES[plan.dialect]}", bearer, Provider.OPENAI.key_variable, extra


def list_equivalents(plan: Plan, trim: Trim) -> list[Snippet]:
    """Empty where no product has the like."""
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
            code = (
                "from langchain_core.messages import trim_messages\n\nmessages = trim_messages(\n"
                f'    messages, max_tokens={messages + 1}, token_counter=len, include_system=True, start_on="human"\n)'
            )
            return [Snippet(_LANGCHAIN, code, "It counts the system prompt, and starts at a user's message.")]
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
