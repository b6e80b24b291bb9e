"""A diagnosis to pass on: in the terminal, as JSON or as one HTML file; and budgets for CI."""
