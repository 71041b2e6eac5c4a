marks     go.mod go.work
policy    std.go
programs  go
needs     versions
pass      GOROOT GOTOOLCHAIN
keep      ~/.cache/go-build ~/go/pkg
probes    go .netrc
ask
  export GOTOOLCHAIN=local
  proxies=$(go env GOPROXY) || exit
  usual=$(GOENV=off GOPROXY= go env GOPROXY)
  sums=$(go env GOSUMDB)
  [ "$proxies" = "$usual" ] && kind=registry || kind=mirror
  echo "$kind $proxies" | tr ',|' '  '
  case $sums in
    off) ;;
    *\ *) echo "mirror ${sums#* }" ;;
    *) echo "registry https://${sums%%+*}" ;;
  esac
  [ "$sums" = "$(GOENV=off GOSUMDB= go env GOSUMDB)" ] || echo "set GOSUMDB $sums"
  # The modules that you have downloaded stand in for a private host, and for an absent network.
  echo "read $(go env GOMODCACHE)/cache/download at /var/cache/go-modules"
  echo "set GONOSUMDB $(go env GONOSUMDB)"
  own=file:///var/cache/go-modules
  proxies=${proxies%,direct}
  if [ -n "$(go env GONOPROXY)" ] || [ "$proxies" = off ] || [ "$proxies" = direct ]; then
    echo "set GOPROXY $own,$proxies"
  else
    echo "set GOPROXY $proxies|$own"
  fi
