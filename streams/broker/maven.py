"""Where jars come from: Maven Central, or the mirror and proxy that the user has set up."""

import base64
import os
import re
import urllib.request
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from evenmatch.streams.broker.runtime import BrokerError

CENTRAL = "https://repo.maven.apache.org/maven2"
MIRROR_VARIABLES = ("EVENMATCH_MAVEN_MIRROR", "MAVEN_MIRROR_URL", "MVNW_REPOURL")
TIMEOUT_SEC = 30


@dataclass(frozen=True)
class Repository:
    url: str
    local: Path
    login: str | None = field(default=None, repr=False)
    proxy: str | None = field(default=None, repr=False)

    def open(self, path: str) -> IO[bytes]:
        request = urllib.request.Request(f"{self.url}/{path}", headers={"User-Agent": "evenmatch"})
        if self.login:
            token = base64.b64encode(self.login.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        # Given None, urllib follows HTTPS_PROXY, NO_PROXY and the system's settings.
        proxies = {"http": self.proxy, "https": self.proxy} if self.proxy else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
        response: IO[bytes] = opener.open(request, timeout=TIMEOUT_SEC)
        return response


def find_repository() -> Repository:
    """A mirror named in the environment, else one in ~/.m2/settings.xml, else Maven Central."""
    maven_home = Path.home() / ".m2"
    settings = _read_settings(maven_home / "settings.xml")
    url, login = _mirror(settings)
    if chosen := next(filter(None, map(os.environ.get, MIRROR_VARIABLES)), None):
        url, login = chosen, None
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "file"):
        raise BrokerError("the Maven mirror's address must start with https://, http:// or file://")
    in_url, _, host = parts.netloc.rpartition("@")
    return Repository(
        url=parts._replace(netloc=host).geturl().rstrip("/"),
        local=Path(_text(settings, "localRepository") or maven_home / "repository"),
        login=unquote(in_url) or login,
        proxy=_proxy(settings, parts.hostname or ""),
    )


def _read_settings(path: Path) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except OSError:
        return Element("settings")
    except ElementTree.ParseError as error:
        raise BrokerError(f"{path} is not well-formed XML: {error}") from None


def _text(parent: Element, name: str) -> str:
    text = parent.findtext("{*}" + name, "").strip().replace("${user.home}", str(Path.home()))
    return re.sub(r"\$\{env\.(\w+)\}", lambda found: os.environ.get(found[1], ""), text)


def _mirror(settings: Element) -> tuple[str, str | None]:
    mirrors = settings.findall("{*}mirrors/{*}mirror")
    # As in Maven, a mirror of exactly `central` wins over patterns.
    mirrors.sort(key=lambda mirror: _text(mirror, "mirrorOf") != "central")
    for mirror in mirrors:
        covers = {name.strip() for name in _text(mirror, "mirrorOf").split(",")}
        if covers & {"central", "*", "external:*"} and "!central" not in covers:
            return _text(mirror, "url"), _login(settings, _text(mirror, "id"))
    return CENTRAL, None


def _login(settings: Element, mirror_id: str) -> str | None:
    for server in settings.findall("{*}servers/{*}server"):
        if _text(server, "id") == mirror_id and _text(server, "username"):
            return f"{_text(server, 'username')}:{_text(server, 'password')}"
    return None


def _proxy(settings: Element, host: str) -> str | None:
    for proxy in settings.findall("{*}proxies/{*}proxy"):
        exempt = any(fnmatch(host, p.strip()) for p in _text(proxy, "nonProxyHosts").split("|"))
        if _text(proxy, "active") != "false" and not exempt:
            user, password = (quote(_text(proxy, key), "") for key in ("username", "password"))
            login = f"{user}:{password}@" if user else ""
            return f"http://{login}{_text(proxy, 'host')}:{_text(proxy, 'port') or 8080}"
    return None
