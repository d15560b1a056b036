"""Label files in and out. Formats are recognised from the files, so no reader needs a flag."""

from spac.formats.readers import read_dataset, read_skeleton
from spac.formats.writers import write_dataset, write_predictions

__all__ = ["read_dataset", "read_skeleton", "write_dataset", "write_predictions"]
