"""Reading any file as bytes or lines: compression, zip archives, encodings and size limits."""
