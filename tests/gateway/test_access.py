"""Keys, addresses, origins and rates."""

import pytest
from aiohttp.test_utils import make_mocked_request

from evenmatch.gateway.web import access
from evenmatch.gateway.web.access import KEY_VARIABLE, Access, Caller
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.gateway_settings import GatewaySettings, KeySettings
from tests.faults.rig import duelist, wait_for


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)


def ask(guard, **headers):
    spelt = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        return guard.caller(make_mocked_request("POST", "/v1/tickets", spelt)).role
    except RefusalError as refusal:
        return refusal.status


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "localhost", "[::1]", "games.example"])
def test_no_address_stands_in_for_a_key(host):
    guard = Access(GatewaySettings(), "made")
    assert ask(guard, Host=host) == ask(Access(GatewaySettings()), Host=host) == 401
    assert ask(guard, Host=host, Authorization="Bearer made") == "operator"


def test_the_variables_key_is_an_operators_and_may_not_be_empty_or_shared(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    guard = Access(GatewaySettings())
    assert ask(guard, Authorization="Bearer secret", Host="games.example") == "operator"
    assert ask(guard, Authorization="Basic secret") == ask(guard, Authorization="Bearer ") == 401
    with pytest.raises(SettingsError, match="the same"):
        Access(GatewaySettings({"desk": KeySettings("read", env=KEY_VARIABLE)}))
    monkeypatch.setenv(KEY_VARIABLE, "")
    with pytest.raises(SettingsError, match="not empty"):
        Access(GatewaySettings())


@pytest.mark.parametrize(
    ("headers", "outcome"),
    [
        ({"Host": "[::1]:8080"}, "operator"),
        ({"Host": "localhost:8080", "Origin": "http://localhost:8080"}, "operator"),
        ({"Host": "localhost:8080", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost:8080", "Origin": "null"}, 403),
        ({"Host": "localhost:8080", "Sec_Fetch_Site": "same-site"}, 403),
    ],
)
def test_only_its_own_pages_may_ask(headers, outcome):
    guard = Access(GatewaySettings(), "made")
    assert ask(guard, Authorization="Bearer made", **headers) == outcome


def test_a_key_earns_its_rate_and_saves_at_most_a_seconds_worth(monkeypatch):
    now = 0.0
    monkeypatch.setattr(access.time, "monotonic", lambda: now)
    caller = Caller("game", "service", per_sec=10)
    for moment, allowed in ((0.0, 10), (0.5, 5), (60.0, 10)):
        now = moment
        for _ in range(allowed):
            caller.admit("read")
        with pytest.raises(RefusalError, match="429"):
            caller.admit("read")


@pytest.mark.kafka
def test_too_many_streams_or_requests_get_429(new_site):
    with new_site("[gateway]\nstreams = 1\nrequests_per_sec = 20", has_keys=False) as site:
        api = site.run("matcher", "gateway").ready().api
        api.post("/v1/tickets", duelist("t"))
        next(stream := api.events("t"))
        assert "gateway.streams" in api.ask("GET", "/v1/tickets/t/events").body["error"]
        stream.close()
        wait_for(lambda: api.ask("GET", "/v1/tickets/t/events").status == 200, "a free stream")
        answers = (api.ask("GET", "/v1/health") for _ in range(10_000))
        assert next(each for each in answers if each.status == 429).headers["Retry-After"] == "1"
