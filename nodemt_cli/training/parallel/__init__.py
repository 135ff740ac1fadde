"""Training in several processes: forked CPU workers, and replicas under torchrun."""
