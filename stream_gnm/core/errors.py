"""The one kind of error that a user is meant to read."""


class UserError(ValueError):
    """Something the user can put right. The message names the cause and the way out."""
