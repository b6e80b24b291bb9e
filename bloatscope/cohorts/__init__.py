"""Measures groups of runs and compares them."""
