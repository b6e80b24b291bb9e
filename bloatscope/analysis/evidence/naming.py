"""Names a block for use in a sentence."""

from __future__ import annotations

import re

from bloatscope.text.wording import quote_text, shorten
from bloatscope.tokens.ledger import Ledger
from ingest.model import Block, Kind, Role


def name_block(ledger: Ledger, position: int) -> str:
    block, tool = ledger.run.blocks[position], ledger.tool(position)
    match block.kind:
        case Kind.TOOL_RESULT:
            return f"a result of {tool}" if tool else "a tool result"
        case Kind.TOOL_CALL:
            return f"a call of {tool}" if tool else "a tool call"
        case Kind.TOOL_SCHEMA:
            return f"the schema of {tool}" if tool else "a tool schema"
        case Kind.OUTPUT_SCHEMA:
            return "the output schema"
        case Kind.DOCUMENT:
            return f"the document {quote_text(name_document(block), 50)}"
        case Kind.REASONING:
            return "the agent's reasoning"
    if block.role is Role.SYSTEM:
        return (
            f"the {shorten(block.name, 40).removesuffix(' instructions')} instructions"
            if block.name
            else "the system prompt"
        )
    return "a reply" if block.role is Role.ASSISTANT else "a user message"


def name_document(document: Block) -> str:
    """Return a document's own name, else the one in its opening tag, else its first words."""
    opening = document.text[:400]
    named = re.match(r"""\s*<[^<>]*?\b(?:title|name|source|id)=["']([^"']+)""", opening)
    return document.name or (named[1] if named else shorten(re.sub(r"<[^<>]*>", " ", opening), 60))
