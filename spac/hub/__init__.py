"""Publishing datasets, models and the app on the Hugging Face Hub."""

from spac.hub.space import deploy, stage_space
from spac.hub.uploads import push

__all__ = ["deploy", "push", "stage_space"]
