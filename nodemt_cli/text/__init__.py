"""Reading, normalising and tokenising text. Nothing here imports torch."""
