"""Bloatscope: what a model was really sent, what had stopped helping, and what happens without it."""

__version__ = "0.1.0"
