from tests.models.conftest import tiny_backbone  # noqa: F401
