ARG BASE_IMAGE=python:3.14-slim-bookworm

FROM ${BASE_IMAGE} AS build
WORKDIR /src
RUN python3 -m venv /opt/svm
COPY pyproject.toml constraints.txt README.md ./
COPY svm_engine svm_engine
COPY service service
RUN /opt/svm/bin/pip install --no-cache-dir --constraint constraints.txt '.[all]'

FROM ${BASE_IMAGE}
# The font has the Chinese and Japanese characters for plots.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-droid-fallback \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home svm \
    && install -d -o svm -g svm -m 700 /data \
    && install -d -o svm -g svm /var/cache/svm
COPY --from=build /opt/svm /opt/svm
ENV PATH=/opt/svm/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/svm \
    MPLCONFIGDIR=/var/cache/svm/matplotlib \
    SVM_HOST=0.0.0.0 \
    SVM_DATA_DIR=/data
USER 10001
# Compiled for this machine's CPU. On another kind, the first start compiles again.
RUN python -c "from svm_engine.warm_up import *; warm_up_scoring(); warm_up_training()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=90s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('SVM_PORT') or 8000)); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["svm-service", "serve"]
