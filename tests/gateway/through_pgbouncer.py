"""Gateways behind real PgBouncer in transaction mode. Plain `pytest` does not collect this file:

pytest tests/gateway/through_pgbouncer.py
"""

import os
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.faults.rig import duelist, wait_for
from tests.gateway.harness import free_port, is_listening, program

pytestmark = pytest.mark.kafka
TICKETS = 400


@pytest.fixture
def pooled(postgres):
    """Two sessions serve everyone in turn."""
    name, port = postgres.new_database().rpartition("/")[2], free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (config := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\ngames = host=127.0.0.1 port={postgres.port} dbname={name} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        with subprocess.Popen([program("pgbouncer"), "-q", config], user=user) as pooler:
            try:
                wait_for(lambda: is_listening(port), "PgBouncer")
                yield f"postgresql://test@127.0.0.1:{port}/games"
            finally:
                pooler.kill()


def test_two_gateways_fill_and_answer_with_one_made_key(new_site, pooled):
    with new_site(has_keys=False) as site:
        first = site.run("matcher", "gateway", database=pooled).ready()
        second = site.run("gateway", database=pooled).ready()
        assert first.api.key == second.api.key
        site.send("tickets", *(duelist(f"t{number}", queue="duel") for number in range(TICKETS)))
        for each in (first, second):
            each.api.until("/v1/queues/duel", lambda it: it["summary"]["matched"] == TICKETS)
            for _ in range(10):  # psycopg would prepare a statement at its fifth use.
                assert each.api.get("/v1/tickets/t7")["status"] == "matched"
            assert "cannot fill" not in each.log
    with psycopg.connect(pooled, autocommit=True) as neighbour:
        for _ in range(2):
            setting = neighbour.execute("SHOW idle_in_transaction_session_timeout").fetchone()
            assert setting == ("0",)
