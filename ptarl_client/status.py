from ptarl_client.connection import Part
from ptarl_client.replies import AlgorithmInfo, Health, Worker


class Status(Part):
    def live(self) -> Health:
        """Raises at once if the service is not there."""
        return self._service.call("GET", "/health/live", retry="never")

    def ready(self) -> Health:
        """Raises at once if the service can answer nothing."""
        return self._service.call("GET", "/health/ready", retry="never")

    def list_workers(self) -> list[Worker]:
        return self._service.get("/v1/workers")["items"]

    def list_algorithms(self) -> list[AlgorithmInfo]:
        """Whether each is installed, and the problems and options that it takes."""
        return self._service.get("/v1/algorithms")["items"]

    def prometheus_metrics(self) -> str:
        return self._service.send("GET", "/metrics").text
