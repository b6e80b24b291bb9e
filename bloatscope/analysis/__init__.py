"""What is wrong with one run: its superseded facts and its findings. Nothing here sees a store or another run."""
