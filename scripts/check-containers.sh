#!/usr/bin/env bash
# Builds the image with Podman, then trains and predicts through it: alone, under Docker's compose,
# and under compose with PostgreSQL and two workers. Compose talks to a Podman service of its own.
#
# Needs root, Docker's `docker-compose` (conda-forge has it), and Debian's podman, runc, debootstrap
# and golang-github-containernetworking-plugin-dnsname. With BASE_IMAGE unset it pulls no image:
# stand-ins for the official Python and PostgreSQL images are made from this machine's Debian mirror
# and conda-forge's Python, which needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

project=svmcheck
work=$(mktemp -d)
export SVM_PORT=${SVM_PORT:-18000} CONTAINERS_CONF=$work/containers.conf
url=http://127.0.0.1:$SVM_PORT
cat >"$CONTAINERS_CONF" <<CONF
[engine]
runtime = "runc"
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
CONF
export DOCKER_HOST=unix://$work/podman.sock DOCKER_CONFIG=$work COMPOSE_PROJECT_NAME=$project
echo '{}' >"$DOCKER_CONFIG/config.json" # Podman reads it too, and it must exist
podman system service --time 0 "$DOCKER_HOST" &
helpers=($!)

compose() { docker-compose --progress quiet "${files[@]}" "$@"; }
files=(--file docker-compose.yml)
# Podman leaves the timing of health checks to systemd, which need not be there.
run_health_checks() {
  while sleep 3; do
    podman ps --quiet --filter "name=^$project-" --filter health=starting --filter health=unhealthy |
      xargs --no-run-if-empty --max-args 1 podman healthcheck run >/dev/null 2>&1 || true
  done
}
clean_up() {
  podman rm --force --volumes "$project" >/dev/null 2>&1 || true
  compose down --volumes >/dev/null 2>&1 || true
  kill "${helpers[@]}"
  rm -rf "$work"
}
trap clean_up EXIT

expect() { # description, pattern, actual
  [[ $3 == $2 ]] || { echo "FAILED: $1: $3" >&2; exit 1; }
  echo "ok: $1"
}
wait_until_ready() {
  curl --silent --fail --retry 120 --retry-delay 1 --retry-all-errors --output /dev/null "$url/readyz"
}
get() { curl --silent --header "Authorization: Bearer $key" "$url$1"; }
post() { curl --silent --header "Authorization: Bearer $key" "$url$1" --json "$2"; }
predicts() { expect "$1" '*"predictions":\["odd"\]*' "$(post /predict '{"model": "xor", "X": [[0, 1]]}')"; }
exercise() { # the API's container
  wait_until_ready
  expect "runs without root" 10001 "$(podman exec "$1" id -u)"
  expect "passes its health check" 0 "$(podman healthcheck run "$1" >/dev/null; echo $?)"
  expect "is closed by default" 401 "$(curl --silent --output /dev/null --write-out '%{http_code}' "$url/models")"
  key=$(podman exec "$1" cat /data/api-key)
  expect "keeps the key out of its log" 0 "$(podman logs "$1" 2>&1 | grep --count --fixed-strings -- "$key" || true)"
  expect "trains" '*"status":"succeeded"*' \
    "$(post '/train?wait=120' '{"name": "xor", "X": [[0,0],[1,1],[0,1],[1,0]], "y": ["even","even","odd","odd"]}')"
  predicts "predicts"
  expect "draws" '*<svg*' "$(get '/models/xor/plot?format=svg')"
  expect "serves its page" '*<title>svm-service*' "$(get /)"
  # Under a read-only root, compiled code would go to a volume, which `diff` does not show.
  expect "compiled nothing after the build" "" \
    "$({ podman diff "$1"; podman exec "$1" find /data /tmp; } | grep '\.nbc$' || true)"
}

if [[ -z ${BASE_IMAGE:-} ]]; then
  export BASE_IMAGE=localhost/svm-python-stand-in
  if ! podman image exists "$BASE_IMAGE"; then
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | tail -n 1)
    debootstrap --variant=minbase --include=ca-certificates bookworm "$work/root" "$mirror" >/dev/null
    micromamba create --quiet --yes --channel conda-forge --always-copy \
      --prefix "$work/root/opt/python" --relocate-prefix /opt/python "python=$(<.python-version)"
    tar -C "$work/root" -c . |
      podman import --quiet --change ENV=PATH=/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin - "$BASE_IMAGE"
  fi
  export POSTGRES_IMAGE=localhost/svm-postgres-stand-in
  podman build --quiet --format docker --pull-never --network host --build-arg BASE_IMAGE="$BASE_IMAGE" \
    --volume /etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro \
    --tag "$POSTGRES_IMAGE" --file scripts/postgres-stand-in.Dockerfile scripts
fi

# Docker's image format keeps the health check. The host's certificates let pip use a proxy.
podman build --format docker --pull-never --network host --build-arg BASE_IMAGE="$BASE_IMAGE" \
  --volume /etc/ssl/certs:/etc/ssl/certs:ro --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
  --tag "docker.io/library/$project-api" --tag "docker.io/library/$project-worker" .

echo "== One container"
podman run --detach --name "$project" --publish "127.0.0.1:$SVM_PORT:8000" "$project-api" >/dev/null
exercise "$project"
podman stop "$project" >/dev/null
expect "stops cleanly" 0 "$(podman inspect --format '{{.State.ExitCode}}' "$project")"

echo "== Compose, with a read-only root file system"
run_health_checks &
helpers+=($!)
compose up -d --wait
exercise "$project-api-1"
expect "shows its key as the README says" "$key" "$(compose exec -T api cat /data/api-key)"
expect "has a healthy worker" healthy "$(podman inspect --format '{{.State.Health.Status}}' "$project-worker-1")"
compose down
compose up -d --wait
predicts "keeps its models and key in the volume"
compose down --volumes

echo "== Compose with PostgreSQL"
files+=(--file docker-compose.postgres.yml)
compose up -d --wait --scale worker=2
exercise "$project-api-1"
expect "has two workers" '*svm_workers 2.0*' "$(get /metrics)"
expect "keeps its jobs in PostgreSQL" succeeded \
  "$(compose exec -T postgres psql --username svm --no-align --tuples-only --command 'SELECT status FROM jobs')"
compose down
compose up -d --wait
predicts "keeps its models and key in the volumes"
