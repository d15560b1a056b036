"""The app, as a Space starts it. It takes the options of `spac app`, also from the variable SPAC_APP_OPTIONS."""

import os
import shlex
import sys

from spac.cli import main

if __name__ == "__main__":
    sys.exit(main(["app", *shlex.split(os.environ.get("SPAC_APP_OPTIONS", "")), *sys.argv[1:]]))
