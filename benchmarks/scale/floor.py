"""Prints the seconds that the least possible load takes on one core: python -m benchmarks.scale.floor WORKLOAD

It decodes every line and tokenizes each distinct message once. Start-up is not counted.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import msgspec
import tiktoken

from bloatscope.paths import find_app_root
from ingest.jsonio import JsonObject


def _texts(line: JsonObject) -> list[str]:
    if "request" in line:
        return [message.get("content") or "" for message in line["request"]["messages"]]
    spans = line["resourceSpans"][0]["scopeSpans"][0]["spans"]
    return [pair["value"].get("stringValue", "") for span in spans for pair in span["attributes"]]


def main(path: Path) -> None:
    os.environ["TIKTOKEN_CACHE_DIR"] = str(find_app_root() / "data" / "vocab")
    encoding = tiktoken.get_encoding("o200k_base")
    counted: dict[str, int] = {}
    start, cpu_start = time.perf_counter(), time.process_time()
    with path.open("rb") as lines:
        for line in lines:
            for text in _texts(msgspec.json.decode(line)):
                if text not in counted:
                    counted[text] = len(encoding.encode_ordinary(text))
    print(time.perf_counter() - start, time.process_time() - cpu_start)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
