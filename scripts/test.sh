#!/usr/bin/env bash
# Installs what the tests need, and runs them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/install.sh
install_spac dev
command -v chromium >/dev/null || apt_install chromium || echo "The browser test will be skipped." >&2
OMP_NUM_THREADS=1 pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
