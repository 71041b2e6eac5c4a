#!/bin/bash
# Runs the command in the guest, reports its output and status, and stops the machine.
export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin HOME=/root
export CORDON_GUEST # Tells tests that they may do as they like with this machine.
CORDON_GUEST=$(grep -oP 'guest_mode=\K\w+' /proc/cmdline)
ports=(/dev/vport*p1)
bash /guest/command < /dev/null 2>&1 | cat > "${ports[0]}"
echo "${PIPESTATUS[0]}" > "${ports[0]%1}2"
busybox reboot -nf
