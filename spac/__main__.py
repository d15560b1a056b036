"""`python -m spac`, which is also what `accelerate launch -m spac` runs."""

import sys

from spac.cli import main

if __name__ == "__main__":
    sys.exit(main())
