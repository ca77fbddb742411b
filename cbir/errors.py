"""The errors that a user can cause. Each message names the cause and, where there is one, the remedy."""


class Error(Exception):
    """The root of every error that a user can cause."""


class InputError(Error, ValueError):
    """An argument, a setting or a table that cannot be used."""


class OutdatedError(InputError):
    """A request about something that has changed since it was read."""


class UnreadableError(Error):
    """A file that holds no picture that can be read."""


class ArchiveError(Error):
    """An archive that cannot be opened or written."""


class ServerError(Error):
    """Neo4j cannot be installed, started or reached."""


class CypherError(Error):
    """Neo4j refused a user's query."""
