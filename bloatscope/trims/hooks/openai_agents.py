"""Trims each model call of the OpenAI Agents SDK."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agents.run import CallModelData, ModelInputData

from bloatscope.trims.drop_unused_tools import DropUnusedTools
from bloatscope.trims.hooks.items import read_hook_policy
from bloatscope.trims.policy import Policy
from bloatscope.trims.runtime import trim
from bloatscope.trims.tool_search import ToolSearch
from ingest.errors import Refusal


def make_trim_filter(policy: Policy = "auto") -> Callable[[CallModelData[Any]], ModelInputData]:
    """Make the value for `RunConfig(call_model_input_filter=...)`. The run's own history stays whole."""
    trims = read_hook_policy(policy)
    if of_tools := [one.NAME for one in trims if isinstance(one, DropUnusedTools | ToolSearch)]:
        raise Refusal(f"The Agents SDK lets no filter change the tools, as {of_tools[0]} does. Edit the agent's tools.")

    def trim_input(data: CallModelData[Any]) -> ModelInputData:
        model = getattr(data.agent.model, "model", data.agent.model)
        given: dict[str, Any] = {"input": data.model_data.input, "instructions": data.model_data.instructions}
        trimmed: dict[str, Any] = trim(given | {"model": model if isinstance(model, str) else None}, trims)
        return ModelInputData(trimmed["input"], trimmed.get("instructions"))

    return trim_input
