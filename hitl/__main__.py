"""`python -m hitl` is the `hitl` command."""

import sys

from hitl.cli import main

sys.exit(main())
