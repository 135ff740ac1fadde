"""From raw parallel text to a data folder. Nothing here imports torch."""
