"""Search over anything that can step. It knows no architecture."""
