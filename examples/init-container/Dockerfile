# From the root of a checkout: docker build -f examples/init-container/Dockerfile -t gpu-config .
FROM python:3.13-slim
COPY pyproject.toml README.md /src/
COPY confmerge /src/confmerge
RUN pip install --no-cache-dir /src && rm -r /src
COPY examples/init-container/gpu.toml /fragments/gpu.toml
ENTRYPOINT ["confmerge"]
