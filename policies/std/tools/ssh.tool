# It has no `marks`, because an agent's socket lets the workload log in as the user.
policy    std.ssh
programs  ssh
socket    SSH_AUTH_SOCK /run/ssh-agent
ask
  # The hosts of the project's remotes, if you have connected to them before.
  git config --file "$(git -C "$PROJECT" rev-parse --path-format=absolute --git-common-dir)/config" --get-regexp '^remote\..*url$' |
    sed -n 's,^[^ ]* ssh://\([^/]*@\)\{0\,1\}\([A-Za-z0-9][A-Za-z0-9._-]*\):\{0\,1\}\([0-9]*\)/.*,\2 \3,p; t
      s,^[^ ]* \([^/:]*@\)\{0\,1\}\([A-Za-z0-9][A-Za-z0-9._-]*\):\(/[^/]\|[^/]\).*,\2,p' | sort -u |
    while read -r alias port; do
      settings=$(ssh -G ${port:+-p "$port"} "$alias" < /dev/null)
      setting() { echo "$settings" | sed -n "s/^$1 //p"; }
      host=$(setting hostname) port=$(setting port)
      [ "$port" = 22 ] && name=$host || name=[$host]:$port
      keys=$(for file in $(setting '[a-z]*knownhostsfile'); do ssh-keygen -F "$name" -f "$file"; done | grep -v '^#')
      if [ -z "$keys" ]; then
        echo "note ssh has no key for the host $name, so the policy leaves it out. Connect to it once, and run init again."
        continue
      fi
      echo "host $host:$port A remote of this repository"
      echo 'file /etc/ssh/ssh_known_hosts'
      echo "$keys" | sed 's/^/  /'
      echo 'file /etc/ssh/ssh_config.d/remotes.conf'
      printf '  %s\n' "Host $alias" "HostName $host" "Port $port" "User $(setting user)"
    done
