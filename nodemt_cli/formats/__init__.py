"""File formats, with one module for each. Preprocessing and document translation share these parsers."""
