"""Bytes in, runs out. Nothing here imports the rest of Bloatscope."""
