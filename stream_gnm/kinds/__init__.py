"""Kinds of value: what a series' readings show it to be, and forecasts that suit that."""
