"""Runs an exported model as its user would, with ONNX Runtime and nothing of ours."""

import json

import numpy as np
import onnxruntime


def run_onnx(data, rows):
    session, feed = onnxruntime.InferenceSession(data), {}
    for item in json.loads(session.get_modelmeta().custom_metadata_map["inputs"]):
        cells = [row[item["column"]] for row in rows]
        if item["type"] == "categorical":
            feed[item["name"]] = np.array(["" if c is None else str(c) for c in cells], object)
        elif item["type"] == "datetime":
            since = np.array(cells, "datetime64[s]") - np.datetime64(0, "s")
            feed[item["name"]] = since / np.timedelta64(1, "s")
        else:
            feed[item["name"]] = np.array(cells, np.float64)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))
