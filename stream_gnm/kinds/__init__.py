"""Kinds of value: what a series' readings show it to be, and forecasts that suit that."""

LEAST_READINGS = 48  # before behaviour shows a meter, a state or a limit
