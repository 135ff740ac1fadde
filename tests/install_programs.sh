#!/usr/bin/env bash
# Install the programs that some tests need: two browsers, and gettext for msgfmt.
set -u

missing=()
hash chromium 2> /dev/null || hash chromium-browser 2> /dev/null || hash google-chrome 2> /dev/null || missing+=(chromium)
hash chromedriver 2> /dev/null || missing+=(chromium-driver)
hash firefox 2> /dev/null || hash firefox-esr 2> /dev/null || missing+=(firefox-esr)
hash msgfmt 2> /dev/null || missing+=(gettext)
[ ${#missing[@]} = 0 ] && exit 0

apt() {
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo -n)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive timeout 240 apt-get -qq "$@" > /dev/null
}

echo "Installing ${missing[*]} for the tests."
hash apt-get 2> /dev/null && apt update && apt install -y --no-install-recommends "${missing[@]}" ||
    echo "Could not install ${missing[*]}. Install them yourself, or their tests are skipped." >&2
