"""Counting tokens, reconciling them with the provider's figure, and pricing them."""
