"""The errors that a user can cause and cure. Each message is one line that names the cause."""


class LineamentError(Exception):
    """Base of every error that Lineament raises on purpose."""


class InputError(LineamentError):
    """A picture, capture or PSF cannot be used."""


class ModelError(LineamentError):
    """A model is missing, damaged or of the wrong kind."""


class SettingsError(LineamentError, ValueError):
    """The settings are out of range or contradict each other."""
