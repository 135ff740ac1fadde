"""Training batches: their order, the weights of several corpora, and augmentation."""
