# From the root of a checkout:
#   docker build -f examples/init-container/Dockerfile -t example.com/gpu-config:1.0 .
# The base needs Python 3.9 or newer with pip, and sh, rm, sleep and nsenter.
ARG BASE=python:3.13-slim
FROM $BASE
COPY pyproject.toml README.md /src/
COPY confmerge /src/confmerge
RUN pip install --no-cache-dir '/src[cri]' && rm -r /src
COPY examples/init-container/gpu.toml /fragments/gpu.toml
ENTRYPOINT ["confmerge"]
