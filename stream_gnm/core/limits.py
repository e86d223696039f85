"""Sizes that several folders must agree on."""

MAX_NAME_LENGTH = 4096  # characters in a series' name, labels included
MAX_HORIZON = 1000
MAX_KNOTS = 11  # 1, 2, 4, ..., 512 and the longest horizon
MAX_CELLS = 24
MAX_SEASONS = 3
MEMORY = 2048  # steps that a cell can look back on
