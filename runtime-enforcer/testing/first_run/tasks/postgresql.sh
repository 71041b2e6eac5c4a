# PostgreSQL
# makes a database, starts its server on the sandbox's loopback, and queries it
# shellcheck shell=bash
programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
need "$programs/initdb"
# It refuses to run as root, outside too.
if ((EUID == 0)); then
  echo "ordinary:x:1000:1000::$HOME:/bin/sh" >> ../passwd  # The test's stand-in for /etc/passwd.
  printf '#!/bin/sh\nexec unshare --map-user=1000 --map-group=1000 "%s" "$@"\n' "$CORDON" > ../as-user
  chmod +x ../as-user
  CORDON=$PWD/../as-user
fi
init
# shellcheck disable=SC2016  # The sandbox's shell expands it.
expect 42 sh -c '$0/initdb --no-sync -A trust data && $0/pg_ctl -D data -o "-k /tmp" -l log start &&
  psql -h localhost -c "create table t as select 6 * 7" -c "table t" postgres &&
  $0/pg_ctl -D data stop' "$programs"
