"""Rebuilds OpenHands' calls from its events, rendering each as the agent does before it sends it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from ingest import fields
from ingest.dialects import base, openai_chat
from ingest.dialects.base import Content, Reply
from ingest.dialects.media import read_media
from ingest.dialects.tools import read_any_tools
from ingest.dialects.usage import merge_usage, read_usage
from ingest.files import MISSHAPEN
from ingest.formats.agents.harness import make_call, make_text, mark_as_instructions, mark_as_output
from ingest.formats.agents.history import MessageHistory
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Call, Fidelity, Kind, Role, Usage

_ADVICE = " Set `log_completions` to save each request as it was sent."
_NO_WRAPPING = "OpenHands' events lack the text that it puts around results and workspace notes." + _ADVICE
_NO_SCHEMAS = "These OpenHands events lack the tool schemas, and in old versions the system prompt." + _ADVICE
_LONGEST_RESULT = 30_000
_SILENT = {"agent_state_changed", "null", "loop_detection", "change_agent_state", "recall", "condensation_request"}


def settle_usage(usage: Usage) -> Usage:
    """Add the cache writes to an input that leaves them out, as some versions of LiteLLM do."""
    if usage.input is not None and usage.input < (usage.cached or 0) + (usage.cache_write or 0):
        return replace(usage, input=usage.input + (usage.cache_write or 0))
    return usage


class EventReader(ABC):
    """What both generations of events share: replies known by their id, their results, and a list of usages."""

    def __init__(self, events: list[JsonObject], config: JsonObject, usages: list[JsonObject]) -> None:
        self.history = MessageHistory()
        self.asked = ""
        self._config, self._model = config, config.get("model")
        self._tools_known = False
        self._time: float | None = None
        self._replies: dict[str, list[JsonObject]] = defaultdict(list)
        """The events that belong to each response: its actions, and their results."""
        self._done: set[str] = set()
        for event in events:
            # `take` reports an event that is misshapen.
            with suppress(*MISSHAPEN):
                self._replies[self._find_response(event)].append(event)
        self._usages = {as_text(usage.get("response_id")): usage for usage in usages}
        self._unlogged = [usage for usage in reversed(usages) if not self._replies.get(usage.get("response_id") or "?")]
        self._order = {id(usage): at for at, usage in enumerate(usages)}

    def take(self, event: JsonObject) -> None:
        self._take(event)
        self._time = fields.read_timestamp(event.get("timestamp")) or self._time

    def add_unlogged_calls(self, before: JsonObject | None = None) -> None:
        """Add the calls that only the list of usages has: malformed replies, and summaries."""
        while self._unlogged and (before is None or self._order[id(self._unlogged[-1])] < self._order[id(before)]):
            self._add_unlogged_call(is_summary="condenser" in self._unlogged[-1]["service"])

    @abstractmethod
    def _take(self, event: JsonObject) -> None: ...

    @abstractmethod
    def _find_response(self, event: JsonObject) -> str: ...

    def _add_unlogged_call(self, *, is_summary: bool = False) -> None:
        if self._unlogged:
            call = self._make_call(None, Reply(), self._unlogged.pop())
            aside = replace(call, fidelity=Fidelity.USAGE_ONLY, gap="OpenHands does not log this request." + _ADVICE)
            (MessageHistory(self.history.builder, "condenser") if is_summary else self.history).call(
                aside if is_summary else call
            )

    def _record(self, event: JsonObject, reply: Reply, results: Iterable[Content] = ()) -> None:
        """Record the call that an event came from. Its results go with it, since they are forgotten together."""
        usage = self._usages.get(reply.id or "?")
        if usage:
            self.add_unlogged_calls(before=usage)
        elif not reply.id and self._unlogged:
            usage = self._unlogged.pop()
        self.history.call(self._make_call(event, reply, usage or {}), reply.blocks, event["id"])
        self.history.add(base.make_plain(Role.TOOL, results), (event["id"], "results"))
        self._done.add(reply.id or "")

    def _make_call(self, event: JsonObject | None, reply: Reply, usage: JsonObject) -> Call:
        self._model = reply.model or usage.get("model") or self._model
        response_id = as_text(reply.id or usage.get("response_id")) or None
        ended = fields.read_timestamp(event.get("timestamp")) if event else None
        figures = read_usage({key: usage[key] for key in usage if key.endswith("_tokens")}, cache_apart=False)
        return make_call(
            self._model,
            _NO_WRAPPING if self._tools_known else _NO_SCHEMAS,
            id=as_text(event["id"]) if event else response_id or f"usage {self._order[id(usage)]}",
            response_id=response_id,
            dialect=openai_chat.NAME,
            usage=settle_usage(merge_usage(reply.usage, figures)),
            window=fields.count(usage.get("context_window")) or None,
            started_at=self._time or ended,
            seconds=max(0, ended - self._time) if ended and self._time else None,
            finish_reason=as_text(reply.finish_reason) or None,
            tools_known=self._tools_known,
        )

    def _add_preamble(self, event: JsonObject, tools: list[JsonObject], *prompts: Json) -> None:
        # The SDK's newer events name each tool's class in place of its schema.
        self._tools_known = bool(tools) and all(tool.keys() & {"function", "parameters"} for tool in tools)
        schemas = read_any_tools(tools) if self._tools_known else ()
        self.history.add(schemas + make_text(Role.SYSTEM, *prompts), event["id"])

    def _condense(self, event: JsonObject, forgotten: Iterable[Hashable], place: int) -> None:
        gone = {*forgotten, *(key for key in self.history.keys if str(key).endswith("-summary"))}
        keys = [key for key in self.history.keys if (key[0] if isinstance(key, tuple) else key) not in gone]
        if event.get("summary"):
            key, offset = f"{event['id']}-summary", min(place, len(keys))
            # A summary must not come between a reply and its results.
            offset += any(isinstance(following, tuple) for following in keys[offset : offset + 1])
            self.history.add(make_text(Role.USER, event["summary"]), key)
            keys.insert(offset, key)
        self.history.keep(keys)

    def _shorten(self, text: str) -> str:
        half = (fields.count(self._config.get("max_message_chars")) or _LONGEST_RESULT) // 2
        cut = "\n[... Observation truncated due to length ...]\n"
        return text if len(text) <= 2 * half else text[:half] + cut + text[-half:]

    def _render_output(self, text: Json, command: Json) -> str:
        """Write a result, with the lines that follow it if it is a command's."""
        if not (isinstance(command, dict) and "exit_code" in command):
            return self._shorten(as_text(text))
        notes = {
            "Current working directory: ": command.get("working_dir"),
            "Python interpreter: ": command.get("py_interpreter_path"),
            "Command finished with exit code ": None if command["exit_code"] == -1 else str(command["exit_code"]),
        }
        whole = "".join(map(as_text, (command.get("prefix"), text, command.get("suffix"))))
        return self._shorten(whole + "".join(f"\n[{label}{value}]" for label, value in notes.items() if value))


class ActionEvents(EventReader):
    """Versions 0.x, in which an action and its observation each repeat the model's whole response."""

    def _find_response(self, event: JsonObject) -> str:
        return as_text(((event.get("tool_call_metadata") or {}).get("model_response") or {}).get("id"))

    def _take(self, event: JsonObject) -> None:
        action, args = event.get("action"), event.get("args") or {}
        if response_id := self._find_response(event):
            if action and response_id not in self._done:
                self._take_response(event, self._replies[response_id])
        elif action == "system":
            self._add_preamble(event, base.get_list(args, "tools"), args.get("content"))
        elif action == "condensation":
            self._add_unlogged_call(is_summary=True)
            span = range(args.get("forgotten_events_start_id") or 0, (args.get("forgotten_events_end_id") or -1) + 1)
            ranged = [key for key in self.history.keys if isinstance(key, int) and key in span]
            forgotten = args.get("forgotten_event_ids") or ranged
            self._condense(args | {"id": event["id"]}, forgotten, args.get("summary_offset") or 1)
        elif action and action not in _SILENT:
            said = [args.get(key) for key in ("thought", "final_thought", "content", "command", "code")]
            if event["source"] == "agent":
                self._record(event, Reply(make_text(Role.ASSISTANT, *said)))
            else:
                self.asked = self.asked or as_text(args.get("content"))
                images = [read_media("image", url) for url in args.get("image_urls") or ()]
                texts = [Content(Kind.TEXT, as_text(text)) for text in said if text]
                self.history.add(base.make_plain(Role.USER, texts + images), event["id"])
        elif event.get("observation") == "recall":
            extras = event.get("extras") or {}
            known = [extras.get(f"{name}_instructions") for name in ("repo", "additional_agent", "conversation")]
            known += [agent.get("content") for agent in base.get_list(extras, "microagent_knowledge")]
            notes = (mark_as_instructions(block, "microagents") for block in make_text(Role.USER, *known))
            self.history.add(tuple(notes), event["id"])
        elif not action and event["observation"] not in _SILENT:
            if event["observation"] == "error" and not event.get("cause"):
                self._add_unlogged_call()
            result = self._read_result(event)
            blocks = openai_chat.read_message({"role": "user", "content": result.text})
            self.history.add(mark_as_output(blocks, error=result.error), event["id"])

    def _take_response(self, event: JsonObject, events: list[JsonObject]) -> None:
        reply = openai_chat.read_response(event["tool_call_metadata"]["model_response"])
        answers = {item["tool_call_metadata"].get("tool_call_id"): item for item in events if "observation" in item}
        results = [
            replace(self._read_result(answers.get(call.call_id, {})), name=call.name, call_id=call.call_id)
            for call in reply.blocks
            if call.kind is Kind.TOOL_CALL
        ]
        self._record(event, reply, results)
        if event["action"] == "finish":
            # If the conversation goes on, only the thought is sent.
            self.history.add(make_text(Role.ASSISTANT, (event.get("args") or {}).get("thought")), event["id"])
            self.history.forget((event["id"], "results"))

    def _read_result(self, event: JsonObject) -> Content:
        extras, is_error = event.get("extras") or {}, event.get("observation") == "error"
        content = (extras.get("outputs") or {}).get("content") or event.get("content")
        is_file = event.get("observation") in ("read", "browse")
        text = as_text(content) if is_file else self._render_output(content, extras.get("metadata"))
        text += "\n[Error occurred in processing last action]" * is_error
        return Content(Kind.TOOL_RESULT, text, error=is_error or _has_failed(extras))


class SdkEvents(EventReader):
    """The SDK's events, which have a `kind`, and can form a tree."""

    def __init__(self, events: list[JsonObject], config: JsonObject, usages: list[JsonObject]) -> None:
        self._responses: dict[str, str] = {}
        self._parents: dict[str, str | None] = {}
        self._last: str | None = None
        super().__init__(events, config, usages)

    def _find_response(self, event: JsonObject) -> str:
        if event["kind"] == "ActionEvent":
            self._responses[event["tool_call_id"]] = as_text(event.get("llm_response_id") or event["id"])
        own = event.get("llm_response_id") if event["kind"] == "MessageEvent" else None
        return as_text(own or self._responses.get(as_text(event.get("tool_call_id"))))

    def _take(self, event: JsonObject) -> None:
        self._follow_branch(event)
        match event["kind"]:
            case "SystemPromptEvent":
                prompts = ((event.get(key) or {}).get("text") for key in ("system_prompt", "dynamic_context"))
                self._add_preamble(event, base.get_list(event, "tools"), *prompts)
            case "MessageEvent":
                message = event["llm_message"]
                contents = _read_contents(message, "content") + _read_contents(event, "extended_content")
                if event["source"] == "agent":
                    blocks = base.make_plain(Role.ASSISTANT, contents)
                    self._record(event, Reply(blocks, id=event.get("llm_response_id")))
                else:
                    self.asked = self.asked or next((content.text for content in contents), "")
                    self.history.add(base.make_plain(Role.USER, contents), event["id"])
            case "ActionEvent" if (
                response_id := as_text(event.get("llm_response_id") or event["id"])
            ) not in self._done:
                self._take_response(event, response_id)
            case "Condensation":
                if usage := self._usages.get(event.get("llm_response_id") or "?"):
                    self._unlogged = [*(other for other in self._unlogged if other is not usage), usage]
                    self._add_unlogged_call(is_summary=True)
                self._condense(event, event.get("forgotten_event_ids") or (), event.get("summary_offset") or 1)

    def _follow_branch(self, event: JsonObject) -> None:
        parent = self._parents[event["id"]] = event.get("parent_id") or self._last
        if parent != self._last and parent in self._parents:
            path: set[Hashable] = set()
            while parent and parent not in path:
                path |= {parent, (parent, "results"), f"{parent}-summary"}
                parent = self._parents.get(parent)
            self.history.keep(key for key in self.history.keys if key in path)
        self._last = event["id"]

    def _take_response(self, event: JsonObject, response_id: str) -> None:
        events = self._replies[response_id]
        answers = {item.get("tool_call_id"): item for item in events if item["kind"] != "ActionEvent"}
        said, results = _read_contents(event, "thought"), []
        for action in (item for item in events if item["kind"] == "ActionEvent"):
            call_id, name, call = action["tool_call_id"], action.get("tool_name"), action.get("tool_call") or {}
            arguments = (call.get("function") or call).get("arguments", action.get("action"))
            said.append(Content(Kind.TOOL_CALL, as_text(arguments), name, call_id))
            results.append(replace(self._read_result(answers.get(call_id, {})), name=name, call_id=call_id))
        self._record(event, Reply(base.make_plain(Role.ASSISTANT, said), id=response_id), results)

    def _read_result(self, event: JsonObject) -> Content:
        seen = event.get("observation") or {}
        contents = _read_contents(seen, "content") if isinstance(seen.get("content"), list) else []
        fault = event.get("error") or event.get("rejection_reason") or seen.get("error")
        text = "\n".join(content.text for content in contents if content.text)
        text = self._render_output(
            text or fault or seen.get("output") or seen.get("content") or "", seen.get("metadata")
        )
        failed = bool(fault or seen.get("is_error")) or _has_failed(seen)
        return Content(Kind.TOOL_RESULT, text, error=failed, media=tuple(m for c in contents for m in c.media))


def _has_failed(observation: JsonObject) -> bool:
    return (observation.get("metadata") or observation).get("exit_code") not in (None, 0, -1)


def _read_contents(holder: JsonObject, key: str) -> list[Content]:
    thinking = holder.get("reasoning_content") if key != "extended_content" else None
    contents = [Content(Kind.REASONING, as_text(thinking))] if thinking else []
    for part in base.get_list(holder, key):
        contents += [read_media("image", url) for url in part.get("image_urls") or ()]
        contents += [Content(Kind.TEXT, as_text(part["text"]))] if part.get("text") else []
    return contents
