import pytest

ON_A_SERVICE = [
    pytest.mark.server,
    pytest.mark.filterwarnings("ignore::ptarl_client.ServiceWarning"),
]
