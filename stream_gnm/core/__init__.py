"""What every folder shares: data types, labels, durations, errors and the base of settings."""
