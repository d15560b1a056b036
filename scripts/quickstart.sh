#!/usr/bin/env bash
# Installs SPAC, then renders a small dataset, trains on it briefly and draws the model's keypoints.
# Photos, folders or videos given as arguments get the starter model's keypoints too.
set -euo pipefail
inputs=()
for input in "$@"; do
    case $input in /*) inputs+=("$input") ;; *) inputs+=("$PWD/$input") ;; esac
done
cd "$(dirname "$0")/.."
. scripts/install.sh
install_spac

spac generate --species zebra --species rhino --count 64 --out data/quickstart
spac train data/quickstart --steps 10 --out runs/quickstart
if [ ${#inputs[@]} -gt 0 ]; then
    out=$(mktemp -d runs/my-photos-XXXX)
    spac predict "${inputs[@]}" --out "$out/keypoints.csv" --overlays "$out/drawn"
    echo "Your photos with their keypoints: $PWD/$out/drawn"
fi
echo "To run spac yourself: . .venv/bin/activate"
echo "The rendered dataset: $PWD/data/quickstart/preview.jpg"
echo "Labels beside the model's keypoints: $PWD/runs/quickstart/report/worst.jpg"
