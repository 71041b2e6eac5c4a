marks     playwright.config.* .puppeteerrc* puppeteer.config.* wdio.conf.* karma.conf.*
policy    std.browser
programs  chromium chromium-browser google-chrome chromedriver
pass      PLAYWRIGHT_BROWSERS_PATH
read      ~/.cache/ms-playwright
read      ~/.cache/puppeteer
quiet     accounts.google.com clients2.google.com android.clients.google.com update.googleapis.com
quiet     redirector.gvt1.com
probes    chrom* .config/chromium* .config/google-chrome* .pki*
