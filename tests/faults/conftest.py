import logging

import pytest

from tests.faults.rig import Rig


@pytest.fixture
def quiet_logs():
    """A simulation logs thousands of failures, which would bury its seed."""
    logging.disable(logging.CRITICAL)
    yield
    logging.disable(logging.NOTSET)


@pytest.fixture
def rig(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        yield rig
