import psycopg
import pytest


@pytest.fixture(scope="session")
def warehouse_url(postgres):
    return postgres.new_database()


@pytest.fixture
def warehouse(warehouse_url):
    with psycopg.connect(warehouse_url, autocommit=True) as connection:
        yield connection
