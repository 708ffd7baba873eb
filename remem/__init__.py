"""The process: configuration, the command line, the supervisor and the HTTP front."""

__version__ = "0.3.0"
