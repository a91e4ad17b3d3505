"""The error of a store that may be back soon."""


class StorageOutageError(OSError):
    pass
