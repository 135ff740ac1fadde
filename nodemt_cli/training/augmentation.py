"""Moved to `batches.augmentation`."""

from nodemt_cli.training.batches.augmentation import Augmenter

__all__ = ["Augmenter"]
