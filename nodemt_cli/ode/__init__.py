"""Vector fields, solvers and the block that joins them. The only user of torchdiffeq."""
