# From the top of the repository: docker build -f docker/Dockerfile -t evenmatch .
ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
RUN python -m venv /opt/evenmatch
COPY requirements.lock ./
RUN /opt/evenmatch/bin/pip install --no-cache-dir --require-hashes -r requirements.lock
COPY . ./
RUN /opt/evenmatch/bin/pip install --no-cache-dir --no-deps .

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --create-home evenmatch
COPY --from=build /opt/evenmatch /opt/evenmatch
ENV PATH=/opt/evenmatch/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /home/evenmatch
ENTRYPOINT ["evenmatch"]
CMD ["run"]
