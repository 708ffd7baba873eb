#!/usr/bin/env python
"""Django's management commands, on the database that `remem serve` uses."""

import sys

from remem.cli import exit_status, manage

if __name__ == "__main__":
    sys.exit(exit_status(lambda: manage.execute(sys.argv)))
