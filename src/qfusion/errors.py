"""Errors that one package raises and another has to tell apart."""


class DataUnavailableError(FileNotFoundError):
    """A publisher's data or weights are not on this machine, which is no fault of the code.

    `qfusion verify` reports this as `not checked`, and any other error as a failure.
    """
