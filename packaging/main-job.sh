#!/bin/sh
# The main job, done with the installed `cordon` on PATH, for tools/try-packages and tools/try-release.
# It runs as an ordinary user with an empty home, in a network namespace that has only loopback.
# It needs curl and openssl, and an /etc/hosts in which api.example.test is 127.0.0.1.
set -eux
examples=$(dirname "$(command -v cordon)")/../share/doc/cordon/policies/examples
cd

new_certificate() {
  openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" -keyout "$1.key" \
    -out "$1.csr" 2> /dev/null
  name=$1 extension=$2
  shift 2
  echo "$extension" > extension
  openssl x509 -req -in "$name.csr" -days 2 -extfile extension -out "$name.pem" "$@" 2> /dev/null
}
new_certificate ca basicConstraints=CA:TRUE -signkey ca.key
new_certificate server subjectAltName=DNS:api.example.test -CA ca.pem -CAkey ca.key -CAcreateserial
mkdir -p site/open work
echo served > site/open/file
(cd site && exec openssl s_server -quiet -accept 127.0.0.1:8443 -cert ../server.pem -key ../server.key -WWW) &
server=$!
trap 'kill $server' EXIT
curl -sS --retry 20 --retry-connrefused --retry-delay 1 --cacert ca.pem https://api.example.test:8443/open/file

cat > p.cordon << 'POLICY'
policy p extends std.base {
  isolation namespace
  mounts { overlay "work" at "/work" }
  network { allow "api.example.test:8443" private { GET "/open/**" } }
}
POLICY
cordon check p.cordon
cordon compile "$examples/shell.cordon" --target bpf -o bundle

SSL_CERT_FILE=$PWD/ca.pem cordon run -p p.cordon --report report.json -- sh -ec '
  curl -fsS https://api.example.test:8443/open/file > /work/note
  if curl -fsS https://api.example.test:8443/closed || unshare --user true; then exit 1; fi'
grep -q '"target":"unshare"' report.json
cordon changes diff last | grep -qx +served
cordon audit query --run last --verdict deny > denied
grep -q unshare denied
grep -q /closed denied
cordon audit report last -o report.html

cordon sign bundle
cordon verify bundle
run=$(cordon run -p bundle --detach)
cordon exec "$run" -- sh -c 'echo kept > /tmp/note'
test "$(cordon exec "$run" -- cat /tmp/note)" = kept
cordon stop "$run"
cordon audit verify

# Cordon's own requests: this server's name resolves, and nothing here trusts its certificate.
cordon audit runs --from https://api.example.test:8443 2>&1 | grep -i 'certificate'
