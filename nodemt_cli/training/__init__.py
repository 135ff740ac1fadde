"""The training loop and what it needs: optimisers, schedules, the run folder, several processes."""
