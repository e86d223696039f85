"""Runs the engine over files: `backtest`, and `forecast` from where a file ends."""
