"""Signs thinking with the messages before it, as Claude's newer models do."""

import hashlib
import json


def sign(messages):
    return hashlib.sha256(json.dumps(messages, sort_keys=True).encode()).hexdigest()


def check_signatures(messages):
    openings = {index: message["content"][0] for index, message in enumerate(messages) if index % 2}
    return [part["signature"] == sign(messages[:index]) for index, part in openings.items() if "signature" in part]
