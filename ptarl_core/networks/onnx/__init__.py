"""Networks as ONNX graphs: to serve them, and to hand them to users with their preprocessing.

The graphs are written out here because torch's exporter takes seconds, and this is done at every
load of a model. A test holds each backbone's graph to torch's answers.
"""
