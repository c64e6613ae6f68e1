"""Monitors: their log of predictions, their labels and their reports."""
