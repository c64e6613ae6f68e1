"""Encoded rows -> scores: one class for networks, and one for the other algorithms."""
