"""A gateway with no key set, behind real nginx. Plain `pytest` does not collect this file:

pytest tests/gateway/behind_nginx.py
"""

import subprocess
from contextlib import contextmanager

import pytest

from tests.faults.rig import duelist, wait_for
from tests.gateway.harness import Api, free_port, is_listening, program

pytestmark = pytest.mark.kafka
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def plain_proxy(folder, target):
    port, config = free_port(), folder / "nginx.conf"
    paths = "".join(f"{name}_temp_path {folder}/{name};" for name in TEMPORARY)
    config.write_text(f"""
        daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{
            access_log off; {paths}
            server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {target}; }} }}
        }}""")
    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", config]) as nginx:
        try:
            wait_for(lambda: is_listening(port), "nginx")
            yield port
        finally:
            nginx.terminate()


def test_only_the_made_key_gets_through_and_streams_are_not_held_back(new_site, tmp_path):
    with new_site(has_keys=False) as site:
        direct = site.run("matcher", "gateway").ready().api
        with plain_proxy(tmp_path, direct.url) as port:
            stranger, operator = Api(port), Api(port, direct.key)
            for line in ("GET /v1/health", "GET /v1/actions", "POST /v1/queues/duel/pause"):
                assert stranger.ask(*line.split()).status == 401
            assert stranger.ask("GET", "/").status == 200
            assert operator.get("/v1/health")["role"] == "operator"
            operator.post("/v1/tickets", duelist("ann"))
            assert next(operator.events("ann"))[1]["status"] == "queued"
