"""The error that a subcommand raises for the user to read."""


class CommandError(Exception):
    """Shown as one message, without a traceback."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
