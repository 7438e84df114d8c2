"""In random histories, no list holds someone who has said no or been erased, or anyone more often than allowed."""

from collections import Counter

import pytest

from tests.support.histories import DESIGNS, History

pytestmark = pytest.mark.slow


def test_nobody_is_contacted_wrongly_whatever_happens_to_the_folder(tmp_path):
    happened = Counter()
    for seed in range(len(DESIGNS)):
        history = History(tmp_path / str(seed), seed)
        happened += history.play(40)
        happened["said no"] += len(history.said_no)
    least = {"lists": 20, "said no": 15, "erasures": 2, "kills": 5, "refusals": 2}
    assert all(happened[what] >= count for what, count in least.items()), happened
