"""The OTLP/HTTP endpoints, with the status codes and bodies that the protocol asks for."""

from __future__ import annotations

import asyncio
import codecs
import gzip
import io
import zlib

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bloatscope.loading.inbox import Inbox, Unavailable
from ingest import limits
from ingest.errors import Refusal
from ingest.files import MISSHAPEN, describe
from ingest.formats.telemetry import envelope
from ingest.jsonio import JsonObject, loads, make_printable

TRACES, LOGS, METRICS = PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics")
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_MOST_WAITING = 16
_RETRY = {"retry-after": "2"}
_TOO_LARGE = (
    f"The request is larger than the limit of {limits.OTLP_BODY_BYTES // limits.MB} MB, compressed or not. "
    "Send smaller batches, for example with OTEL_BSP_MAX_EXPORT_BATCH_SIZE=64."
)


class _TooLarge(Exception):
    pass


class Receiver:
    def __init__(self) -> None:
        self.inbox: Inbox | None = None
        self.routes = [Route(path, self._export, methods=["POST", "GET", "PUT", "PATCH", "DELETE"]) for path in PATHS]
        self._waiting = 0
        # A decoded batch takes many times its size in memory, and the store takes one writer anyway.
        self._turn = asyncio.Lock()

    async def _export(self, request: Request) -> Response:
        if refusal := _find_fault(request):
            return refusal
        if self.inbox is None or self._waiting >= _MOST_WAITING:
            return build_failure(request, 503, "The server is busy. Send this batch again.", _RETRY)
        self._waiting += 1
        try:
            body = await _body(request)
            async with self._turn:
                rejected = await asyncio.to_thread(_receive, self.inbox, request, body)
        except _TooLarge:
            return build_failure(request, 413, _TOO_LARGE)
        except Unavailable as error:
            return build_failure(request, 503, str(error), _RETRY)
        except ClientDisconnect:
            return build_failure(request, 400, "The request ended early.")
        except (Refusal, *MISSHAPEN) as error:
            return build_failure(request, 400, f"The body cannot be read: {describe(error)}.")
        finally:
            self._waiting -= 1
        return _build_success(request, rejected)


def _find_fault(request: Request) -> Response | None:
    if request.method != "POST":
        return build_failure(request, 405, "This is an OTLP endpoint: it takes POST.", {"allow": "POST"})
    if request.scope["path"] == METRICS:
        return build_failure(request, 404, "Bloatscope keeps no metrics. Set OTEL_METRICS_EXPORTER=none.")
    if _read_content_type(request) not in (_JSON, _PROTOBUF):
        return build_failure(request, 415, f"The Content-Type must be {_PROTOBUF} or {_JSON}.")
    if _read_encoding(request) not in ("identity", "gzip", "deflate"):
        return build_failure(request, 415, "The Content-Encoding must be gzip or deflate.", {"accept-encoding": "gzip"})
    return None


def _read_content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _read_encoding(request: Request) -> str:
    return request.headers.get("content-encoding", "").strip().lower() or "identity"


async def _body(request: Request) -> bytes:
    if int(request.headers.get("content-length") or 0) > limits.OTLP_BODY_BYTES:
        raise _TooLarge
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.OTLP_BODY_BYTES:
            raise _TooLarge
    return bytes(body)


def _decompress(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.OTLP_BODY_BYTES + 1)
        elif encoding == "deflate":
            body = zlib.decompressobj().decompress(body, limits.OTLP_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(f"it is not valid {encoding}") from None
    if len(body) > limits.OTLP_BODY_BYTES:
        raise _TooLarge
    return body


def _receive(inbox: Inbox, request: Request, packed: bytes) -> list[str]:
    body, is_logs = _decompress(packed, _read_encoding(request)), request.scope["path"] == LOGS
    if _read_content_type(request) == _PROTOBUF:
        return inbox.accept(envelope.decode(body, logs=is_logs))
    export: JsonObject = loads(body.removeprefix(codecs.BOM_UTF8) or b"{}")
    if not isinstance(export, dict):
        raise Refusal("it must be a JSON object")
    return inbox.accept(export)


def _build_success(request: Request, rejected: list[str]) -> Response:
    is_logs = request.scope["path"] == LOGS
    answer = ExportLogsServiceResponse() if is_logs else ExportTraceServiceResponse()
    if rejected:
        setattr(answer.partial_success, "rejected_log_records" if is_logs else "rejected_spans", len(rejected))
        answer.partial_success.error_message = make_printable(rejected[0])
    if _read_content_type(request) == _JSON:
        return JSONResponse(json_format.MessageToDict(answer))
    return Response(answer.SerializeToString(), media_type=_PROTOBUF)


def build_failure(request: Request, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """Builds a `google.rpc.Status`, in the encoding of the request."""
    if _read_content_type(request) != _PROTOBUF:
        return JSONResponse({"message": make_printable(message)}, status, headers)
    # Status is in a package of its own. Its message is the string in field 2, as here.
    body = ExportTracePartialSuccess(error_message=make_printable(message)).SerializeToString()
    return Response(body, status, headers, _PROTOBUF)
