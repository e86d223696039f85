"""Readings from files as people export them.

A source becomes a DuckDB table of text, whatever its format. Its columns are then given roles,
times and numbers are parsed in SQL, and the readings are sorted in bounded memory.
"""
