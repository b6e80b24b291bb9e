"""From files to the store: read, analyse, write."""
