"""The errors that fastnn raises on purpose, so that they are never confused with its bugs."""


class InputError(Exception):
    """An argument, a setting or a file was checked and refused."""


class InputValueError(InputError, ValueError):
    """A value is out of range, or does not fit the others."""


class InputTypeError(InputError, TypeError):
    """A value is of the wrong type."""
