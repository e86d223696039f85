"""Readies each step for the models: disturbances, history and features."""
