"""What can go wrong. A file that cannot be opened or written is an `OSError`."""


class Error(Exception):
    """A log cannot be read or written."""


class DamageError(Error):
    """Rows are lost. The message says which, and `skip_damaged=True` reads the others."""


class ArgumentError(Error, ValueError):
    """A stream, column, filter or type is not one that the log has or can hold."""


class LogWarning(UserWarning):
    """Rows were read, but there is something to know about them."""


for _class in (Error, DamageError, ArgumentError, LogWarning):
    _class.__module__ = "siltlog"
