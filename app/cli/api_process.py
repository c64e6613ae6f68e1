"""One API process: the whole of `ptarl serve`, or one of its `--workers`."""

import gc
import socket
import sys
from contextlib import closing
from types import FrameType

import uvicorn

from app.api.application import create_asgi
from app.logs import configure_logging
from app.services.container import Services
from app.settings import Settings, load_settings
from app.supervisor import end_with_supervisor

_SWITCH_INTERVAL_S = 0.0005  # a small request waits this long each time a large one has the GIL


class _Server(uvicorn.Server):
    def __init__(self, services: Services) -> None:
        app = create_asgi(services)
        super().__init__(
            uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
        )
        self._services = services

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._services.is_closing = True
        super().handle_exit(sig, frame)


def serve_on(listener: socket.socket, settings: Settings) -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    with closing(Services(settings)) as services:
        server = _Server(services)
        services.start()
        gc.freeze()  # a full collection would else walk every module, with every request waiting
        server.run([listener])


if __name__ == "__main__":
    end_with_supervisor()
    configure_logging(loaded_settings := load_settings())
    serve_on(socket.socket(fileno=int(sys.argv[1])), loaded_settings)
