"""The compiled rater says exactly what the interpreted one does, to the last digit."""

import pytest

from tests.kernel.engines import agreed_transcript
from tests.kernel.rating_transcripts import SETTINGS

pytestmark = pytest.mark.usefixtures("kernel_in_use")


def test_both_engines_give_the_same_ratings_and_changelog():
    lines = agreed_transcript("tests.kernel.rating_transcripts")
    said = {case: "\n".join(line for line in lines if line.startswith(case)) for case in SETTINGS}
    for text in said.values():
        for wanted in ("match_id='m399'", "refund_id='r", "RefusedError", '["player"'):
            assert wanted in text
    for wanted in ("'promoted'", "cause='decay'", "cause='left'", "by_role={'", "by_mode={'"):
        assert wanted in said["ranked"]
