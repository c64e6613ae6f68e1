"""Both phases of PTaRL. `run.train` is the way in."""
