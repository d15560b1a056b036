"""Every measurement of speed and quality. `jobs` is `spac bench`, and the others run with `python -m`."""
