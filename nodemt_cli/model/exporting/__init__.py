"""Exporting a trained model, as a small checkpoint or for CTranslate2."""
