marks     Cargo.toml
policy    std.rust
programs  cargo rustc
pass      RUSTUP_HOME RUSTUP_TOOLCHAIN
read      ~/.rustup
keep      ~/.cargo/registry ~/.cargo/git
ask
  # Through a proxy of no known kind, Cargo connects to nothing, and names the index that it wanted.
  mkdir "$SCRATCH/src" && : > "$SCRATCH/src/lib.rs"
  printf '[package]\nname = "a"\nversion = "0.0.0"\n[dependencies]\nb = "1"\n[workspace]\n' > "$SCRATCH/Cargo.toml"
  home=${CARGO_HOME:-$HOME/.cargo}
  index() {
    CARGO_HOME=$SCRATCH/home RUSTUP_AUTO_INSTALL=0 cargo fetch --manifest-path "$SCRATCH/Cargo.toml" --color never \
      --config 'http.proxy="none://none"' --config net.retry=0 --config net.git-fetch-with-cli=false "$@" 2>&1 |
      sed -n 's,.*`\(http[^`]*/\)config.json`.*,\1,p' | head -n 1
  }
  usual=$(index)
  url=$usual
  for file in "$home/config.toml" "$home/config"; do
    [ ! -f "$file" ] || { ln -sf "$file" "$SCRATCH/own.toml" && url=$(index --config "$SCRATCH/own.toml"); }
  done
  [ -n "$url" ] || exit
  host=${url#*://}
  host=${host%%/*}
  host=${host#*@}
  # The index says where the packages are. Until Cargo has read it, they are taken to be beside it.
  files=$(cat "$home/registry/index/${host%:*}"-*/config.json | sed -n 's/.*"dl": *"\([^"]*\)".*/\1/p')
  if [ "$url" = "$usual" ]; then
    echo registry "$url" ${files:-"https://*.${host#*.}"}
  else
    echo mirror "$url" $files
    echo "set CARGO_REGISTRIES_MIRROR_INDEX sparse+$url"
    echo 'file ~/.cargo/config.toml'
    echo '  source.crates-io.replace-with = "mirror"'
  fi
