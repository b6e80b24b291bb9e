"""The widgets of the page that compares two runs."""
