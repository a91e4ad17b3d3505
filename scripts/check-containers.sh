#!/usr/bin/env bash
# Builds the image with Podman, then trains and predicts through it, alone, under compose,
# and under compose with PostgreSQL and two workers.
#
# Needs root and Debian's podman, runc, debootstrap and
# golang-github-containernetworking-plugin-dnsname. With BASE_IMAGE unset it pulls nothing:
# stand-ins for the official Python and PostgreSQL images are made from this machine's Debian mirror.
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
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet podman-compose

compose() { "$work/venv/bin/podman-compose" --project-name "$project" "${files[@]}" "$@"; }
files=(--file docker-compose.yml)
# podman-compose's own `down` leaves the workers that --scale added.
down() { podman pod rm --force --ignore "pod_$project" >/dev/null; }
clean_up() {
  [[ -z ${checker:-} ]] || kill "$checker"
  podman rm --force --volumes "$project" >/dev/null 2>&1 || true
  down
  compose down --volumes >/dev/null 2>&1 || true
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
  expect "compiled nothing after the build" "" "$(podman diff "$1" | grep '\.nbc$' || true)"
}

if [[ -z ${BASE_IMAGE:-} ]]; then
  export BASE_IMAGE=localhost/svm-python-stand-in
  if ! podman image exists "$BASE_IMAGE"; then
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | tail -n 1)
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates \
      bookworm "$work/root" "$mirror" >/dev/null
    tar -C "$work/root" -c . | podman import --quiet --change ENV=PATH=/usr/sbin:/usr/bin:/sbin:/bin - "$BASE_IMAGE"
  fi
  export POSTGRES_IMAGE=localhost/svm-postgres-stand-in
  podman build --quiet --format docker --pull-never --network host --build-arg BASE_IMAGE="$BASE_IMAGE" \
    --volume /etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro \
    --tag "$POSTGRES_IMAGE" --file scripts/postgres-stand-in.Dockerfile scripts
fi

# Docker's image format keeps the health check. The host's certificates let pip use a proxy.
podman build --format docker --pull-never --network host --build-arg BASE_IMAGE="$BASE_IMAGE" \
  --volume /etc/ssl/certs:/etc/ssl/certs:ro --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
  --tag "${project}_api" --tag "${project}_worker" .

echo "== One container"
podman run --detach --name "$project" --publish "127.0.0.1:$SVM_PORT:8000" "${project}_api" >/dev/null
exercise "$project"
podman stop "$project" >/dev/null
expect "stops cleanly" 0 "$(podman inspect --format '{{.State.ExitCode}}' "$project")"

echo "== Compose"
compose up --detach --no-build >/dev/null
exercise "${project}_api_1"
compose down >/dev/null
compose up --detach --no-build >/dev/null
wait_until_ready
predicts "keeps its models and key in the volume"
compose down --volumes >/dev/null

echo "== Compose with PostgreSQL"
files+=(--file docker-compose.postgres.yml)
# Podman leaves the timing of health checks to systemd, which need not be there.
while sleep 1; do podman healthcheck run "${project}_postgres_1" >/dev/null 2>&1 || true; done &
checker=$!
compose up --detach --no-build --scale worker=2 >/dev/null
exercise "${project}_api_1"
expect "has two workers" '*svm_workers 2.0*' "$(sleep 10; get /metrics)"
expect "keeps its jobs in PostgreSQL" succeeded \
  "$(podman exec "${project}_postgres_1" psql --username svm --no-align --tuples-only --command 'SELECT status FROM jobs')"
down
compose up --detach --no-build >/dev/null
wait_until_ready
predicts "keeps its models and key in the volumes"
