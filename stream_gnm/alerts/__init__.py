"""Alert rules, judged at every step. Their state is part of each series."""
