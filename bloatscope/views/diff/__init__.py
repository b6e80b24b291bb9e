"""Two runs side by side, as the page and the command show them."""
