"""Label files in and out. Formats are recognised from the files, so no reader needs a flag."""

from spac.formats.reading import read_dataset, read_skeleton
from spac.formats.writing import write_dataset, write_predictions

__all__ = ["read_dataset", "read_skeleton", "write_dataset", "write_predictions"]
