#!/bin/sh
# The `cordon` command of the Python package. It executes the program that the package carries. It is
# not a Python script, because Python takes longer to start than a whole run does.
cordon_self=$0
if [ -L "$cordon_self" ]; then cordon_self=$(readlink -f -- "$cordon_self"); fi
case $cordon_self in */*) ;; *) cordon_self=./$cordon_self ;; esac
cordon_prefix=${cordon_self%/*}/..

cordon_found=
for cordon_each in "$cordon_prefix"/lib/py*/*-packages "$cordon_prefix"/lib64/py*/*-packages \
  "$cordon_prefix"; do
  cordon_each=$cordon_each/cordon/_programs/bin/cordon
  # shellcheck disable=SC3013  # Every shell of Linux has -ef.
  if [ ! -f "$cordon_each" ] || [ "$cordon_each" -ef "$cordon_found" ]; then continue; fi
  # A run protects only the copy that it came from, so a workload may have made the other.
  if [ -n "$cordon_found" ]; then
    printf "cordon: both '%s' and '%s' exist; remove one, or use 'python3 -m cordon'\n" \
      "$cordon_found" "$cordon_each" >&2
    exit 125
  fi
  cordon_found=$cordon_each
done
if [ -z "$cordon_found" ]; then
  printf "cordon: the Python package is not under '%s'; use 'python3 -m cordon'\n" "$cordon_prefix" >&2
  exit 125
fi
exec "$cordon_found" "$@"
