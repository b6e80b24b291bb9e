"""What a run shows about its own blocks. Findings, trims and guards all reason from it."""
