"""Base64 or other encoded data is sent as text."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.evidence.encoded import find_encoded
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count, format_list
from ingest.model import Kind

KIND = "encoded-data"
INFO = KindInfo(
    title="Encoded data",
    harm=Harm.COST,
    one="Encoded data is sent as text in {subject}",
    many="{count} blocks send encoded data as text",
    advice="A model cannot read base64, hex or embeddings. Send an image or a file as an attachment, "
    "or store it and pass its name.",
    trim="strip-encoded",
)
_READ = (Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.DOCUMENT)
_CHARACTERS_A_TOKEN = 3.5
_MOST_MARKS = 10


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    for position, block in enumerate(ledger.run.blocks):
        stays = ledger.lifetimes.stays[position]
        if not (stays and block.kind in _READ and ledger.tokens[position] and (spans := find_encoded(block.text))):
            continue
        # Encoded data takes two or three times the tokens of as much prose.
        rest = len(block.text) - sum(span.end - span.start for span in spans)
        share = 1 - min(rest / len(block.text), rest / _CHARACTERS_A_TOKEN / ledger.tokens[position])
        labels = format_list(list(dict.fromkeys(span.label for span in spans)))
        yield Finding(
            kind=KIND,
            subject=context.name(position),
            call=stays[0].first,
            last_call=stays[-1].last,
            detail=f"About {round(share * ledger.tokens[position]):,} of its {ledger.tokens[position]:,} tokens are "
            f"encoded ({labels}), and are sent in "
            f"{format_count(len(ledger.lifetimes.calls_sending(position)), 'call')}.",
            evidence=tuple(Mark(position, span.start, span.end) for span in spans[:_MOST_MARKS]),
            waste=(context.claim_part(position, share),),
        )
