"""Label files in and out. Formats are recognised from the files, so no reader needs a flag."""

from spac.formats.reading import read_dataset

__all__ = ["read_dataset"]
