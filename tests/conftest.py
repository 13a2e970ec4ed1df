import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import napari_ultrasound as us
from napari_ultrasound.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Reference acquisitions and public files, which are not part of the project."""
    if "ULTRASOUND_TEST_DATA" not in os.environ:
        pytest.skip("ULTRASOUND_TEST_DATA is not set")
    return Path(os.environ["ULTRASOUND_TEST_DATA"])


@pytest.fixture(scope="session")
def sample_data():
    return Path(__file__).parents[1] / "sample_data"


@pytest.fixture(scope="session")
def recording(sample_data):
    return us.read(sample_data / "bubbles.mat")


@pytest.fixture(scope="session")
def truth(sample_data):
    return us.read(sample_data / "bubbles-truth.csv")


@pytest.fixture(scope="session")
def found(recording):
    return us.localize(us.declutter(recording), us.Localization(method="gaussian"))


@pytest.fixture
def cli():
    """Runs a command, and checks that it succeeds, or that it fails with a message."""

    def run(*arguments, fails=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert (result.exit_code == 0) == (fails is None), result.output
        assert fails is None or fails in result.stderr, result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def teeth(sample_data):
    return {channels: us.read(sample_data / f"teeth/{channels}/tooth.tif") for channels in (128, 64, 16)}
