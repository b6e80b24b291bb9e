"""The DuckDB store. All SQL lives in this package."""

from bloatscope.store.gate import Store

__all__ = ["Store"]
