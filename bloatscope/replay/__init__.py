"""Sends a recorded call again, trimmed, beside the original."""
