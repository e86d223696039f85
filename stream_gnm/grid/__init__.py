"""The time grid: turns readings as they come into ticks, one for each step of each series."""
