"""These tests use SQLite, or with EVENMATCH_TEST_DATABASE=postgres a server that they start."""

import os
from contextlib import closing

import pytest

from evenmatch.gateway.database.connection import connect
from evenmatch.gateway.database.migrations import migrate
from evenmatch.schemas.kafka_settings import KafkaSettings
from tests.gateway.harness import Postgres, Site, fresh


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="module")
def new_database(request, tmp_path_factory):
    if os.environ.get("EVENMATCH_TEST_DATABASE") == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/gateway.db"


@pytest.fixture
def url(new_database):
    return new_database()


@pytest.fixture
def db(url):
    with closing(connect(url, may_create=True)) as db:
        migrate(db)
        yield db


@pytest.fixture(scope="module")
def new_site(shared_broker, tmp_path_factory):
    def make(*arguments, **options):
        kafka = KafkaSettings(shared_broker.get().address, prefix=fresh("t") + ".", partitions=2)
        return Site(kafka, tmp_path_factory.mktemp("site"), *arguments, **options)

    return make
