"""The errors that a user can meet. Each says where, what and how to go on, and never quotes a prompt."""


class StudyError(Exception):
    """The root of the tree. The command prints the message and exits with `exit_code`."""

    exit_code: int


class VerificationError(StudyError):
    """Stored records do not agree with each other."""

    exit_code = 1


class InputError(StudyError):
    """A file or an argument cannot be used as it is."""

    exit_code = 2


class ResourceError(StudyError):
    """The work could not finish: a download, the disk, a lock or memory."""

    exit_code = 3
