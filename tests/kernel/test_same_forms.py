"""The compiled form tracker says exactly what the interpreted one does, to the last digit."""

import pytest

from tests.kernel.engines import agreed_transcript
from tests.kernel.form_transcripts import SETTINGS

pytestmark = pytest.mark.usefixtures("kernel_in_use")


def test_both_engines_give_the_same_forms_and_changelog():
    lines = agreed_transcript("tests.kernel.form_transcripts")
    for case in SETTINGS:
        said = "\n".join(line for line in lines if line.startswith(case))
        for wanted in ("state='hot'", "state='cold'", "state='steady'", "RecordError", "('p0', b"):
            assert wanted in said
