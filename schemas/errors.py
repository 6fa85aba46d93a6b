"""Errors that mean bad input, as opposed to a bug of ours. Their messages are for users."""


class EvenmatchError(Exception):
    """Something that the user can mend. Commands print the message and exit with 2."""


class RecordError(EvenmatchError, ValueError):
    """One record is unreadable or invalid. The others go on."""


class SettingsError(EvenmatchError, ValueError):
    """A setting is unknown or can never be met."""


class StateError(EvenmatchError):
    """Stored state cannot be opened: it is damaged, or from a later release."""
