"""Translation of raw text over a back end. Nothing here imports torch."""
