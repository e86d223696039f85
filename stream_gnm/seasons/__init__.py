"""Finds the periods of a series, and learns the profile of each."""
