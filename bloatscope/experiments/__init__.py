"""Trims over many runs: what each saves, what it risks, and what a model then does."""
