"""The recording proxy: it relays an agent's calls to one upstream, trims them if asked, and stores them."""
