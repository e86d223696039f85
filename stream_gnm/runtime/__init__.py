"""What any long-running mode needs, with no I/O. Times here are milliseconds since 1970."""
