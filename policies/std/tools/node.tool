marks     package.json *.js *.mjs *.ts
policy    std.node
programs  node npm pnpm yarn
others    nodejs npx
needs     versions
keep      ~/.npm
# `npm install` asks which of its packages have known flaws.
post      /**/-/npm/v1/security/**
probes    node* .npmrc
ask
  command -v npm > /dev/null || exit 0
  url=$(npm config get registry) || exit
  usual=$(env -i PATH="$PATH" HOME="$HOME" npm config get registry --userconfig "$SCRATCH/a" --globalconfig "$SCRATCH/b")
  if [ "$url" = "$usual" ]; then
    echo "registry $url"
  else
    echo "mirror $url"
    echo "set NPM_CONFIG_REGISTRY $url"
  fi
