"""The routes that a key may use without being an admin's, by their functions' names.

Any other needs the scope of its router. docs/teams.md has this table for users.
"""

from app.store.actors import Scope

_ROUTES: dict[Scope, str] = {
    # The store shows such a key no other kind of job, and `submit_job` takes none from it.
    "score": """
        submit_job list_jobs get_job follow_job get_history download_result cancel_job delete_job
        send_labels list_connections
    """,
    # The store lets it cancel, change and delete only what it made.
    "train": """
        upload_dataset reread_dataset join_datasets list_datasets get_dataset get_rows
        delete_dataset get_leaderboard get_trials list_workers
        list_models download_model export_model import_model register_model update_model
        delete_model get_alias_history
        get_figures get_rules find_neighbours evaluate check_drift download_held_out
        evaluate_held_out download_report
        list_monitors get_monitor get_report list_logged_rows make_labelled_dataset
        list_pipelines get_pipeline list_runs get_run
    """,
}
SCOPES = {name: scope for scope, names in _ROUTES.items() for name in names.split()}
