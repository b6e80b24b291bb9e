"""Hooks that trim each model call of an agent framework. Each module needs its framework installed."""
