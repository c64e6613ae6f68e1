from contextlib import closing

import pytest

from app.errors import SetupError
from app.services.access import Access
from app.settings import Settings
from app.store import keys
from app.store.database import Database
from app.store.migrate import migrate


def test_beyond_loopback_a_start_needs_a_live_key_or_the_operators_word(tmp_path):
    def start(**settings):
        Access(database, Settings(host="0.0.0.0", **settings)).check_start()

    with closing(Database(f"sqlite:///{tmp_path}/db")) as database:
        migrate(database)
        start(allow_keyless=True)
        start(admin_key="k" * 24)
        key, _ = keys.create(database, "", "predict")
        start()
        keys.revoke(database, key.id)
        with pytest.raises(SetupError, match="no API key"):
            start()
