"""One colour a source, everywhere. From Okabe and Ito's set, which stays distinct to colour-blind readers."""

from __future__ import annotations

from bloatscope.tokens.sources import Source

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
SUCCESS = ACCENT
NEUTRAL = "#707683"
"""For labels and lines inside a chart. It has a contrast of 4.5:1 with a slide's white."""
COST_COLOURS = {
    "Cache read": "#44AA99",
    "Cache write": ALERT,
    "Uncached": "#882255",
    "Output": ACCENT,
    "Other": NEUTRAL,
}
"""For the parts of a call's cost, in the order of `Cost`."""
GROUP_COLOURS = [ACCENT, ALERT, "#44AA99", "#AA4499", "#999933", "#6699CC", "#CC6677", "#8C6D4F"]
"""For cohorts. After the first two, from Paul Tol's schemes; none is a source's colour."""
