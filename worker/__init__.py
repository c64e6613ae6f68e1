"""Celery tasks: claim a job, call ptarl_core, store the result."""
