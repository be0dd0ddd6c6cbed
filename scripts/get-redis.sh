#!/bin/sh
# Installs redis-server, with apt or brew, if there is none on PATH.
set -eu

command -v "${REDIS_SERVER:-redis-server}" >/dev/null && exit 0

echo "redis-server is not on PATH. Installing it."
if command -v brew >/dev/null; then
  brew install redis
elif command -v apt-get >/dev/null; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq redis-server
else
  echo "Neither apt nor brew is here. Install Redis 7 or later, and put redis-server on PATH." >&2
  exit 1
fi
