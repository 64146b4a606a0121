"""The one error that commands show to users without a traceback."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file, the field and the fix."""
