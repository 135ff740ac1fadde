"""Pairing the sentences of a document with those of its translation. Only --encoder loads torch."""
