# Two targets: `cpu`, the default, and `cuda`. Both run `zsl-server`, so the command is `serve` or `worker`.
FROM python:3.11-slim AS base
ENV PATH=/opt/zsl/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

FROM base AS source
RUN python -m venv /opt/zsl
WORKDIR /source
COPY requirements.lock .

FROM source AS build-cpu
# The usual build of torch brings gigabytes of CUDA libraries.
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu "$(grep '^torch==' requirements.lock)"
COPY . .
RUN pip install --constraint requirements.lock ".[server]"

FROM source AS build-cuda
# Those libraries serve ONNX Runtime too, so the host needs only its driver.
RUN pip install --constraint requirements.lock torch "$(sed -n 's/^onnxruntime==/onnxruntime-gpu==/p' requirements.lock)"
COPY . .
RUN pip install --constraint requirements.lock ".[server-gpu]"

FROM base AS runtime
# Workers download models to the cache. A volume that is mounted there takes the folder's owner.
RUN useradd --uid 10001 --create-home zsl && install -d -o zsl /data /home/zsl/.cache
USER 10001
WORKDIR /data
EXPOSE 50051 8080
ENTRYPOINT ["zsl-server"]
CMD ["serve", "--listen", "0.0.0.0:50051", "--http-listen", "0.0.0.0:8080", "--require-keys"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/zsl /opt/zsl

FROM runtime AS cpu
COPY --from=build-cpu /opt/zsl /opt/zsl
