"""Back ends, which translate source tokens into target tokens."""
