# Any Debian image whose `python` and `pip` are those of Python 3.11 or later.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

# Which build of torch: cpu, or a CUDA one such as cu130.
ARG TORCH_VARIANT=cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/${TORCH_VARIANT}

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
# LightGBM's wheel expects the system's OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists/*
COPY requirements.lock /src/
RUN pip install --index-url "${TORCH_INDEX}" "$(grep '^torch==' /src/requirements.lock)"
COPY . /src
RUN pip install --constraint /src/requirements.lock /src \
    && useradd --create-home --uid 10001 ptarl

USER 10001
WORKDIR /home/ptarl
EXPOSE 8000
CMD ["ptarl", "serve", "--host", "0.0.0.0"]
