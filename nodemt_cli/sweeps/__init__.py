"""Sweeps: the grid of runs that some flags describe, and the processes that run them side by side."""
