import base64
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from evenmatch.streams.broker import BrokerError
from evenmatch.streams.broker.jars import Jar, ensure_jars, pinned_jars
from evenmatch.streams.broker.maven import CENTRAL, MIRROR_VARIABLES, find_repository
from tests.streams.http_server import serving

CONTENT = bytes(range(256)) * 1000
JAR = Jar(hashlib.sha256(CONTENT).hexdigest(), len(CONTENT), "org/a/1/a-1.jar")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name in MIRROR_VARIABLES or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("EVENMATCH_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / ".m2").mkdir()
    return tmp_path


@pytest.fixture
def mirror(monkeypatch):
    """Gives its `answers` in turn, and then the jar."""
    state = SimpleNamespace(answers=[], requests=[])

    def answer(request, _):
        state.requests.append(request)
        return state.answers.pop(0) if state.answers else (200, CONTENT)

    with serving(answer) as state.url:
        monkeypatch.setenv("EVENMATCH_MAVEN_MIRROR", state.url + "/maven/")
        yield state


def write_settings(home, body):
    (home / ".m2/settings.xml").write_text(
        f'<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">{body}</settings>'
    )


def test_the_lock_pins_kafka_4():
    jars = pinned_jars()
    assert any(jar.name.startswith("kafka_2.13-4.") for jar in jars)
    assert len({jar.name for jar in jars}) == len({bytes.fromhex(jar.sha256) for jar in jars})


def test_a_jar_is_fetched_once_and_again_only_if_damaged(mirror):
    [path] = ensure_jars([JAR])
    ensure_jars([JAR])
    assert [request.path for request in mirror.requests] == ["/maven/org/a/1/a-1.jar"]
    path.write_bytes(CONTENT[::-1])
    assert ensure_jars([JAR])[0].read_bytes() == CONTENT


def test_a_download_that_breaks_off_is_tried_again(mirror):
    mirror.answers = [(200, CONTENT[:1000]), (503, b"")]
    [path] = ensure_jars([JAR])
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("answer", "cause"), [((200, CONTENT[::-1]), "SHA-256"), ((404, b""), "404.*HTTPS_PROXY")]
)
def test_a_wrong_or_missing_jar_is_named_and_leaves_nothing(mirror, home, answer, cause):
    mirror.answers = [answer] * 3
    with pytest.raises(BrokerError, match=f"a-1.jar.*{cause}"):
        ensure_jars([JAR])
    assert list((home / "cache/jars").iterdir()) == []


def test_downloads_may_race_and_old_leftovers_go(mirror, home):
    leftover = home / "cache/jars/old.part"
    leftover.parent.mkdir(parents=True)
    leftover.touch()
    os.utime(leftover, (0, 0))
    with ThreadPoolExecutor(6) as pool:
        contents = pool.map(lambda _: ensure_jars([JAR])[0].read_bytes(), range(6))
    assert set(contents) == {CONTENT}
    assert os.listdir(leftover.parent) == ["a-1.jar"]


def test_mavens_own_copy_saves_the_download(mirror, home):
    copy = home / ".m2/repository" / JAR.path
    copy.parent.mkdir(parents=True)
    copy.write_bytes(CONTENT)
    assert ensure_jars([JAR])[0].read_bytes() == CONTENT
    assert mirror.requests == []


def test_the_mirror_in_settings_xml_is_used_with_its_login(mirror, home, monkeypatch):
    monkeypatch.delenv("EVENMATCH_MAVEN_MIRROR")
    assert find_repository().url == CENTRAL
    monkeypatch.setenv("TOKEN", "hunter2")
    write_settings(
        home,
        f"""<mirrors>
          <mirror><id>no</id><mirrorOf>*,!central</mirrorOf><url>{mirror.url}/no</url></mirror>
          <mirror><id>ours</id><mirrorOf>external:*</mirrorOf><url>{mirror.url}/yes</url></mirror>
        </mirrors><servers><server>
          <id>ours</id><username>ann</username><password>${{env.TOKEN}}</password>
        </server></servers>""",
    )
    assert find_repository().url == f"{mirror.url}/yes"
    assert "hunter2" not in repr(find_repository())
    ensure_jars([JAR])
    [request] = mirror.requests
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"ann:hunter2"


def test_a_login_in_the_address_stays_out_of_errors(mirror, monkeypatch):
    monkeypatch.setenv("EVENMATCH_MAVEN_MIRROR", mirror.url.replace("//", "//ann:hunter2@"))
    mirror.answers = [(401, b"")]
    with pytest.raises(BrokerError, match="401") as failure:
        ensure_jars([JAR])
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("source", ["environment", "settings.xml"])
def test_the_proxy_is_used(mirror, home, monkeypatch, source):
    asked = []
    with serving(lambda request, _: asked.append(request.path) or (200, CONTENT)) as proxy:
        if source == "environment":
            monkeypatch.setenv("http_proxy", proxy)
        else:
            place = f"<host>127.0.0.1</host><port>{proxy.rpartition(':')[2]}</port>"
            write_settings(home, f"<proxies><proxy>{place}</proxy></proxies>")
        ensure_jars([JAR])
    assert asked == [f"{mirror.url}/maven/{JAR.path}"] and mirror.requests == []
