"""Publishing datasets, models and the app on the Hugging Face Hub."""

from spac.hub.pushing import push
from spac.hub.space import deploy, stage_space

__all__ = ["deploy", "push", "stage_space"]
