#!/bin/bash
# What tools/try-aarch64 does in the guest.
#   try-aarch64.sh STAGE PROGRAM[:FILTER]...
set -eu
stage=$1
shift
# The tests look for the programs and the sources where they were built.
mv "$stage/build" /build
cp -r . /src
echo '127.0.0.1 api.example.test' >> /etc/hosts
sed -i 's/^hosts:.*/& dns/' /etc/nsswitch.conf # Sandboxes share it, and ask the gateway for names.
install -d -o user /home/user

failed=()
# shellcheck disable=SC2016
setpriv --reuid user --regid user --clear-groups env -i HOME=/home/user PATH=/usr/bin sh -ec '
  cd
  mkdir unpacked
  tar -xf "$0"/cordon-*.tar.gz -C unpacked --strip-components 1
  PATH=$HOME/unpacked/bin:$PATH /src/packaging/main-job.sh' "$stage" || failed+=("the main job")

for test; do
  echo "$test, after $SECONDS s"
  IFS=: read -r program filter <<< "$test"
  "/build/$program" --filenames-as-tags --min-duration 5 ${filter:+"$filter"} || (($? == 77)) || failed+=("$test")
done
if ((${#failed[@]})); then
  printf 'FAILED: %s\n' "${failed[@]}"
  exit 1
fi
