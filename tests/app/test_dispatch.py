import pytest

from app.dispatch import able_workers, choose_queue
from app.store.tables import utc_now
from app.store.workers import Worker


def worker(device, *queues):
    return Worker(
        id="id",
        hostname="host",
        device=device,
        device_name=device,
        queues=queues,
        started_at=utc_now(),
        job_ids=[],
    )


CPU, GPU, GPU_ONLY = worker("cpu", "cpu"), worker("cuda:0", "gpu", "cpu"), worker("cuda:0", "gpu")
EMBEDDED = worker("cpu", "gpu", "cpu")


@pytest.mark.parametrize(
    ("device", "live", "queue", "able"),
    [
        ("auto", [], "cpu", []),
        ("auto", [CPU], "cpu", [CPU]),
        ("auto", [CPU, GPU], "gpu", [GPU]),
        ("auto", [EMBEDDED], "cpu", [EMBEDDED]),
        ("cpu", [CPU, GPU_ONLY], "cpu", [CPU]),
        ("cpu", [GPU], "cpu", [GPU]),
        ("cuda", [CPU, EMBEDDED], "gpu", []),
    ],
)
def test_a_network_goes_to_a_gpu_where_one_is_alive(device, live, queue, able):
    assert (choose_queue(device, live), able_workers(device, live)) == (queue, able)
