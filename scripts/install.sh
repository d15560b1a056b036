# Sourced by quickstart.sh and test.sh: installs SPAC into .venv, and activates it.

# apt_install PACKAGE...: install those that are missing, or name them where we may not.
apt_install() {
    command -v apt-get >/dev/null || return 0
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ]; then
        as_root=(sudo)
        if ! { sudo -n true || { [ -t 0 ] && sudo -v; }; } 2>/dev/null; then
            echo "Ask an administrator to run: apt-get install ${missing[*]}" >&2
            return 1
        fi
    fi
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_spac [EXTRAS]
install_spac() {
    local python=${PYTHON:-python3}
    apt_install libegl1 libgl1 libgl1-mesa-dri
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    "$python" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("SPAC needs Python 3.11 or later: set PYTHON to one.")'
    [ -x .venv/bin/pip ] || "$python" -m venv .venv
    . .venv/bin/activate
    echo "Installing SPAC into .venv. The first time, this downloads several GB." >&2
    # Modules are compiled as they are used, which is far quicker than compiling all of torch now.
    unset PYTHONDONTWRITEBYTECODE
    pip install --no-compile --editable ".${1:+[$1]}" | { grep --line-buffered -E '^(Downloading|Installing coll)' || true; } | cut -c1-100
}
