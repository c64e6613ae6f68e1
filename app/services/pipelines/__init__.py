"""Pipelines: the routine that retrains a name, guards its alias and scores with it."""
