"""Streamlit's theme settings. They are passed at start-up, since an installed app has no project folder."""

from __future__ import annotations

from bloatscope.views.palette import ACCENT, NEUTRAL

THEME = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.4rem",
    "theme.headingFontSizes": ["1.7rem", "1.45rem", "1.15rem", "1rem", "0.95rem", "0.9rem"],
    "theme.metricValueFontSize": "1.6rem",
    "theme.light.primaryColor": ACCENT,
    "theme.light.linkColor": ACCENT,
    "theme.light.secondaryBackgroundColor": "#F4F5F8",
    "theme.dark.primaryColor": "#7C7CF0",
    "theme.dark.linkColor": "#A5A5FA",
    "theme.dark.backgroundColor": "#12141A",
    "theme.dark.secondaryBackgroundColor": "#1E212B",
}

# No one colour has a contrast of 4.5:1 with both white and the dark theme's background. So the dark theme's lighter
# accent is for text alone, and a chart's grey labels take the page's own colour.
CONTRAST_STYLE = f"""<style>
button[kind^="primary"]:enabled, [data-testid="stMultiSelectTagsContainer"] [data-tag] {{
    background-color: {ACCENT} !important; border-color: {ACCENT} !important;
}}
button[kind^="primary"]:enabled:is(:hover, :active) {{ filter: brightness(0.9); }}
[data-testid="stVegaLiteChart"] text[fill="{NEUTRAL}"] {{ fill: currentColor; opacity: 0.75; }}
</style>"""
