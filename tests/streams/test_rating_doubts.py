from evenmatch.schemas.records import Rating
from evenmatch.schemas.settings import Settings
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.services.ratings import RatingsCore
from evenmatch.streams.services.settings_feed import InForce


def counted():
    name = "evenmatch_doubtful_results_total"
    return metrics.RATINGS.get_sample_value(name, {"field": "scoreboard"}) or 0


def test_doubtful_results_are_rated_and_counted_and_one_of_a_kind_is_logged(caplog):
    settings = Settings.from_toml('ladders.ranked.reads = ["score"]\n[ladders.cup]')
    core = RatingsCore(InForce(settings, {}), {}, 0.0)
    before = counted()
    teams = [{"players": ["a"], "rank": 1, "score": "3-0"}, {"players": ["b"], "rank": 2}]
    for number, ladder in enumerate(["ranked", "ranked", "cup"]):
        result = {"type": "result", "match_id": str(number), "ladder": ladder, "teams": teams}
        core.add(result, 0.0, 0.0)
    assert sum(isinstance(each, Rating) for each in core.take_outputs(0.0)) == 6
    core.take_tally()()
    assert counted() == before + 2
    assert [record.ladder for record in caplog.records] == ["ranked"]
