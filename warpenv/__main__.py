"""`python -m warpenv`."""

import sys

from warpenv.cli import main

sys.exit(main())
