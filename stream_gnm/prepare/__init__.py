"""Readies each step for the models: outliers, level shifts, history and features."""
