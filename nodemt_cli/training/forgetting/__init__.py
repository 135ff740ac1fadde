"""Limiting what a fine-tuned model forgets of its old domain.

The old data is mixed into the batches if it can be found (`setup/old_data.py`). If it cannot, `distillation`
keeps the model's predictions near the original's on `synthetic` sentences. In either case `anchor` measures
the loss, and moves the saved weights back towards the original's as far as needed.
"""
