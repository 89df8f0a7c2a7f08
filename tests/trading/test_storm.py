import datetime as dt

import pytest

from support.storm import Storm

pytestmark = pytest.mark.slow


def test_three_weeks_of_recklessness_faults_and_kills_break_nothing(tmp_path):
    storm = Storm(tmp_path, seed=1, eventful=0.7)
    assert storm.blow(dt.date(2011, 8, 1), dt.date(2011, 8, 19)) == []
    assert storm.tally["fills"] >= 4
    assert sum(what.startswith("actions") for what in storm.tally) >= 4
    assert sum(count for what, count in storm.tally.items() if what.startswith("kills")) >= 2


def test_the_auditor_notices_a_desk_with_looser_rules(tmp_path):
    storm = Storm(tmp_path, seed=1)
    storm.desk.set("max_position_percent = 100", "require_research = false", "stop_percent = 20")
    faults = " ".join(storm.blow(dt.date(2011, 8, 1), dt.date(2011, 8, 5)))
    assert "broke the rule" in faults
    assert "not by the rules" in faults
