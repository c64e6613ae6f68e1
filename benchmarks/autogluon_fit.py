"""Fits AutoGluon on one file and answers another. It runs in AutoGluon's own environment."""

import argparse
import json
import tempfile
from pathlib import Path

import pandas
from autogluon.tabular import TabularPredictor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("given", type=Path, help="CSV, the target last")
    parser.add_argument("asked", type=Path, help="CSV, with no target")
    parser.add_argument("answers", type=Path, help="JSON to write")
    parser.add_argument("--task", required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    given, asked = pandas.read_csv(arguments.given), pandas.read_csv(arguments.asked)
    is_regression = arguments.task == "regression"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            given.columns[-1],
            problem_type=arguments.task,
            eval_metric="rmse" if is_regression else "log_loss",
            path=f"{folder}/models",
            verbosity=1,
            learner_kwargs={"label_count_threshold": 1},  # a rare class is not dropped
        ).fit(
            given,
            time_limit=arguments.seconds,
            num_bag_folds=5,
            num_cpus=arguments.threads,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        answers = predictor.predict(asked) if is_regression else predictor.predict_proba(asked)
        result = {
            "answers": answers.to_numpy().tolist(),
            "classes": None if is_regression else answers.columns.tolist(),
            "models": predictor.model_names(),
        }
    arguments.answers.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
