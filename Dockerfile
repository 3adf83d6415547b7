FROM python:3.11-slim-bookworm AS build
# g++ builds a dependency of TFDV.
RUN apt-get update && apt-get install -y --no-install-recommends g++
WORKDIR /source
COPY . .
RUN python -m venv /opt/recurra \
 && pip install --no-cache-dir 'uv>=0.14,<1' \
 && uv pip install --python /opt/recurra/bin/python --no-cache --compile-bytecode -c constraints.txt '.[tune]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/recurra /opt/recurra
RUN useradd --create-home recurra && install -d -o recurra /var/lib/recurra
USER recurra
ENV PATH=/opt/recurra/bin:$PATH RECURRA_HOME=/var/lib/recurra
VOLUME /var/lib/recurra
EXPOSE 8000 5000 8501
ENTRYPOINT ["recurra"]
# It refuses to start without RECURRA_TOKEN.
CMD ["up", "--host", "0.0.0.0"]
