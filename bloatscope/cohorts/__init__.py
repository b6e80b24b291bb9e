"""Metrics and statistics over groups of runs."""
