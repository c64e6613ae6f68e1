"""Loaded models, and what they answer."""
