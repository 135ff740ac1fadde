"""Vector fields and the block that solves them. The only user of torchdiffeq."""
