"""The error that users are meant to read."""


class InputError(ValueError):
    """The input is refused. The message names the cause and then the remedy, and is shown as it is."""
