FROM python:3.11-slim-bookworm AS build
# g++ builds a dependency of TFDV.
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN pip install --no-cache-dir 'uv>=0.14,<1'
WORKDIR /source
COPY . .
RUN python -m venv /opt/recurra \
 && uv pip install --python /opt/recurra/bin/python --no-cache --compile-bytecode \
      -c constraints.txt '.[media,tune,s3]'

FROM build AS build-gpu
RUN uv pip install --python /opt/recurra/bin/python --no-cache --compile-bytecode \
      -c constraints.txt '.[gpu]'

FROM python:3.11-slim-bookworm AS runtime
# A new volume takes the owner of the folder that it covers, so both folders must exist here.
RUN groupadd --gid 10001 recurra \
 && useradd --uid 10001 --gid recurra --create-home recurra \
 && install -d -o recurra -g recurra /var/lib/recurra /var/lib/recurra/models
COPY --chmod=644 container/health.py /opt/health.py
ENV PATH=/opt/recurra/bin:$PATH RECURRA_HOME=/var/lib/recurra
# By number, so that an orchestrator can tell that it is not root.
USER 10001:10001
WORKDIR /home/recurra
VOLUME /var/lib/recurra
# The job API, MLflow, and the model server's REST and gRPC.
EXPOSE 8000 5000 8501 8500
HEALTHCHECK --interval=10s --timeout=15s --start-period=3m CMD ["python", "/opt/health.py"]
ENTRYPOINT ["recurra"]
# It refuses to start without RECURRA_TOKEN.
CMD ["up", "--host", "0.0.0.0"]

# CUDA is in the Python packages, so only the driver comes from the host.
FROM runtime AS gpu
COPY --from=build-gpu /opt/recurra /opt/recurra
# NVIDIA_VISIBLE_DEVICES stays unset, or a container that asked for no GPU could get them all.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Where some clusters mount the driver, without telling the loader.
ENV PATH=$PATH:/usr/local/nvidia/bin LD_LIBRARY_PATH=/usr/local/nvidia/lib64

# Last, so that it is the default.
FROM runtime AS cpu
COPY --from=build /opt/recurra /opt/recurra
