import pytest

from spac.core.skeleton import Skeleton
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import DOTS, random_model


@pytest.fixture
def model():
    return random_model(Skeleton.from_names(DOTS))
