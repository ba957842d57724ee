"""The root of every error that is meant for a user to read."""


class MargentError(Exception):
    """A refusal or failure whose text names the cause and the remedy."""


class InputError(MargentError, ValueError):
    """A file, array or option that cannot be used as given."""
