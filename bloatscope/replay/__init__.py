"""Sends a recorded call again, beside a trimmed variant of it, and judges the replies."""
