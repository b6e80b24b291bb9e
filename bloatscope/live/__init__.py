"""Traces that arrive over OTLP/HTTP while the app runs."""
