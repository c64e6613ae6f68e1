"""Networks as ONNX graphs: to serve them, and to hand them to users with their preprocessing.

A graph is written from a spec and named weights at every load of a model, with no torch, which
would double a server's memory. A test holds each backbone's graph to torch's answers.
"""
