"""The errors that Outlane raises on purpose. Each message is a sentence for the user."""


class OutlaneError(Exception):
    """A failure that Outlane can name. The command line exits 1."""


class InputError(OutlaneError, ValueError):
    """The user's mistake, with its cause and remedy. The command line exits 2."""
