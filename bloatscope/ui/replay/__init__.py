"""The Replay page's widgets."""
