class Failure(Exception):
    """Ends a command. The message is one line that names the cause and, if it can, the remedy."""
