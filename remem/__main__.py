import sys

from remem.cli import main

sys.exit(main())
