# Gives the worker a GPU. It needs the NVIDIA Container Toolkit. See docs/deployment.md.
services:
  worker:
    build:
      context: .
      args:
        TORCH_VARIANT: cu130
    command: [ptarl, worker, --device, "cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
