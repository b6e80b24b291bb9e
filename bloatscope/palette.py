"""One colour a source, everywhere. From Okabe and Ito's set, which stays distinct to colour-blind readers."""

from __future__ import annotations

from bloatscope.sources import Source

SOURCE_COLOURS = {
    Source.SYSTEM: "#0072B2",
    Source.TOOLS: "#E69F00",
    Source.HISTORY: "#009E73",
    Source.TOOL_RESULT: "#CC79A7",
    Source.RETRIEVAL: "#56B4E9",
    Source.UNRECORDED: "#9AA0A6",
}
ALERT = "#D55E00"
ACCENT = "#5B5BD6"
