"""Short ways to write spans, log records and export requests."""

import base64
import json
import re

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

START_NS = 1_780_000_000 * 10**9


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    if type(value) is int:
        return {"intValue": str(value)}
    return {} if value is None else {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(value)]: value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(number, attributes=None, *, parent=0, trace=1, at=None, seconds=0.5, name="span", **fields):
    """Unless told otherwise, span N starts N seconds in."""
    start = START_NS + int((number if at is None else at) * 1e9)
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + int(seconds * 1e9)),
        "attributes": pairs(attributes or {}),
        **fields,
    }


def log(number, name, body=None, attributes=None, *, trace=1):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "eventName": name,
        "timeUnixNano": str(START_NS + number * 10**9),
        "body": any_value(body),
        "attributes": pairs(attributes or {}),
    }


def traces(*spans, scope="test"):
    resource = {"attributes": pairs({"service.name": "library-desk"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}]}]}


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def with_base64_ids(request):
    def encoded(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    return json.loads(re.sub(r'("(?:trace|span|parentSpan)Id": )"(\w+)"', encoded, json.dumps(request)))


def protobuf(request):
    message = ExportLogsServiceRequest() if "resourceLogs" in request else ExportTraceServiceRequest()
    return json_format.ParseDict(with_base64_ids(request), message).SerializeToString()


def usage(tokens=100):
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1", "gen_ai.usage.input_tokens": tokens}


def genai_message(message):
    parts = [{"type": "text", "content": message["content"]}] if message.get("content") else []
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", [])]
    return {"role": message["role"], "parts": parts}


def chat(*messages, tools=(), tokens=100):
    """A call's attributes in the GenAI conventions. The last message is the reply."""
    *sent, reply = map(genai_message, messages)
    return usage(tokens) | {
        "gen_ai.input.messages": json.dumps(sent),
        "gen_ai.output.messages": json.dumps([reply]),
        **({"gen_ai.tool.definitions": json.dumps([tool["function"] for tool in tools])} if tools else {}),
    }


def agent(name):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def tool_run(name):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


def session(name):
    return {"gen_ai.conversation.id": name}
