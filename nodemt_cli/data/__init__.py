"""Vocabularies, the binarised corpus and its batches."""
