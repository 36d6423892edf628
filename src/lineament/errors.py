"""The errors that a user can cause and cure. Each message is one line that names the cause."""


class LineamentError(Exception):
    """Base of every error that Lineament raises on purpose."""


class InputError(LineamentError):
    """A picture, capture or PSF cannot be used."""


class ModelError(LineamentError):
    """A model is missing, damaged or of the wrong kind."""


class SettingsError(LineamentError, ValueError):
    """The settings are out of range or contradict each other."""


def describe(error: Exception) -> str:
    """One line on any fault, so that a run can report it and go on to the next input."""
    if isinstance(error, LineamentError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return f"Lineament itself failed, and the input may be sound ({cause})"
