# Chromium, with `--with browser`
# runs the script of a page on the sandbox's loopback, and takes a screenshot
# shellcheck shell=bash
need chromium python3
echo '<p id=p></p><script>p.textContent = "answer " + 6 * 7</script>' > index.html
# With a registry there is a gateway, which would report the browser's own lookups.
export PIP_INDEX_URL=https://mirror.example.com/simple
init --with browser,python
expect 'answer 42' sh -c 'python3 -um http.server --bind 127.0.0.1 8000 > log 2>&1 &
  until grep -qs Serving log; do sleep 0.1; done
  chromium --headless --screenshot=page.png http://localhost:8000 &&
  chromium --headless --dump-dom http://localhost:8000'
test -s page.png
