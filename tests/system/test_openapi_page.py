import json

from playwright.sync_api import expect

from tests.system.browser import offline_page
from tests.toys import toy_csv


def test_the_page_works_offline_and_its_examples_run(embedded, tmp_path):
    (tmp_path / "mine.csv").write_text(toy_csv("binary", 20))
    with offline_page(embedded.url) as page:
        page.goto(f"{embedded.url}/docs")
        expect(page.get_by_role("button", name="Authorize").first).to_be_visible(timeout=30_000)

        def open_operation(name):
            operation = page.locator(f"[id$='-{name}'].opblock")
            operation.locator(".opblock-summary-control").click()
            return operation

        def execute(operation):
            with page.expect_response(
                lambda response: "/v1/" in response.url, timeout=200_000
            ) as sent:
                operation.get_by_role("button", name="Execute").click()
            assert sent.value.ok, sent.value.text()
            return json.loads(sent.value.text())

        upload = open_operation("upload_dataset")
        example = execute(upload)
        assert (example["name"], example["n_rows"]) == ("iris.csv", 150)
        job = execute(open_operation("submit_job"))
        waiting = open_operation("get_job")
        waiting.get_by_placeholder("job_id").fill(job["id"])
        assert execute(waiting)["status"] == "succeeded"
        (answer,) = execute(open_operation("predict"))["predictions"]
        assert answer["prediction"] == "setosa"
        assert answer["coordinates"]
        for name in ("get_model", "get_prototypes", "get_figures", "set_alias", "list_jobs"):
            assert execute(open_operation(name))

        upload.get_by_label("Request content type").select_option("multipart/form-data")
        upload.locator("input[type=file]").set_input_files(tmp_path / "mine.csv")
        own = execute(upload)
        assert (own["name"], own["n_rows"]) == ("mine.csv", 20)
