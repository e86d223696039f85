"""The time grid: turns readings as they come into samples, one for each step of each series."""
