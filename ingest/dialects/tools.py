"""Tool schemas that stand outside a request, in whichever provider's shape they were saved."""

from __future__ import annotations

from ingest.dialects import base
from ingest.dialects.base import Blocks
from ingest.errors import Refusal
from ingest.jsonio import Json, dumps, embedded
from ingest.model import Role

_WRAPPERS = ("tools", "functions", "functionDeclarations", "function_declarations", "function", "toolSpec")
_PARAMETERS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


@base.remembered
def read_any_tools(value: Json) -> Blocks:
    """From one tool, a list of them, JSON text of either, or an object that holds them."""
    if isinstance(value, str):
        value = embedded(value) or value
    if isinstance(value, list):
        return base.each(read_any_tools, value)
    if not isinstance(value, dict):
        raise Refusal(f"{dumps(value)[:40]} is not a tool schema")
    for key in _WRAPPERS:
        if isinstance(value.get(key), dict | list):
            return read_any_tools(value[key])
    if "name" not in value:
        return base.plain_message(Role.SYSTEM, [base.built_in_tool(value)])
    parameters = next((value[key] for key in _PARAMETERS if value.get(key) is not None), None)
    if isinstance(parameters, str):
        parameters = embedded(parameters)
    if isinstance(parameters, dict) and parameters.keys() == {"json"}:
        parameters = parameters["json"]
    return base.plain_message(Role.SYSTEM, [base.tool_schema(value["name"], value.get("description"), parameters)])
