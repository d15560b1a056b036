import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HUB_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Other people's photos, rigs and label files, which are not part of the project."""
    folder = Path(os.environ.get("SPAC_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "photos").is_dir():
        pytest.skip(f"third-party test data is absent from {folder}; set SPAC_TEST_DATA")
    return folder
