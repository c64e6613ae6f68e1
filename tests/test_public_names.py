"""Programs rely on these names, so a change to them is made on purpose."""

import inspect

import pytest

import ptarl_client
import ptarl_core

METHODS = """
    alias_history approve_run audit cancel_job close compare dataset_rows delete_alias
    delete_dataset delete_job delete_model delete_monitor delete_pipeline download_held_out
    download_model download_onnx download_predictions download_report download_result drift epochs
    erase evaluate evaluate_held_out events explain figures get_dataset get_job get_model
    get_monitor get_pipeline get_run held_out import_dataset import_model join_datasets
    labelled_dataset leaderboard list_algorithms list_connections list_datasets list_jobs
    list_models list_monitors list_pipelines list_runs list_workers live logged_rows mlflow_health
    mlflow_invoke mlflow_ping mlflow_version neighbours predict prometheus_metrics prototypes ready
    register_model reject_run report reread rollback_alias rules run_pipeline score send_labels
    set_alias set_monitor set_pipeline start_run submit train trials tune update_model upload
    v2_infer v2_live v2_model v2_ready v2_server wait wait_for_run what_if
"""


@pytest.mark.parametrize(
    ("package", "names"),
    [
        (ptarl_core, "PTaRLClassifier PTaRLError PTaRLRegressor PTaRLWarning load_model"),
        (
            ptarl_client,
            "ApiError Client ClientError JobFailedError ServiceWarning UnreachableError "
            "options replies to_frame",
        ),
    ],
    ids=["core", "client"],
)
def test_a_package_offers_these_names_and_no_others(package, names):
    offered = {name: getattr(package, name) for name in package.__all__}
    assert sorted(offered) == names.split()
    shown = {
        name
        for name, value in vars(package).items()
        if not name.startswith("_") and not inspect.ismodule(value)
    }
    assert shown <= {*offered, "TYPE_CHECKING", "import_module"}


def test_the_client_has_these_methods_and_no_others():
    assert [name for name in dir(ptarl_client.Client) if name[0] != "_"] == METHODS.split()
