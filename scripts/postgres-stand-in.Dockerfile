# For check-containers.sh: Debian's PostgreSQL, with the official image's paths and variables.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql \
    && install -d -o postgres -g postgres -m 700 /var/lib/postgresql/data
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data
STOPSIGNAL SIGINT
# Like the official one, it starts as root and takes over the socket's folder.
CMD chown postgres /var/run/postgresql && exec setpriv --reuid postgres --regid postgres --init-groups sh -ec ' \
      if [ ! -s "$PGDATA/PG_VERSION" ]; then \
        initdb --encoding UTF8 --username "$POSTGRES_USER" --auth "$POSTGRES_HOST_AUTH_METHOD"; \
        echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres; \
      fi; exec postgres'
