class HerdmarkError(Exception):
    """A problem that the user can mend. Its message names the thing and the cause, and is shown as it is."""


class UnavailableError(HerdmarkError):
    """A server does not answer. The same work may succeed later."""


class NotFoundError(HerdmarkError):
    pass


class BadPictureError(HerdmarkError):
    """It came in a message, and would fail however often it was tried."""
