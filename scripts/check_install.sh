#!/usr/bin/env bash
# Installs the package outside the checkout, from a wheel and from a git URL, and runs both jobs with it.
set -euo pipefail
checkout="$PWD"
python="$checkout/.venv/bin/python"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

"$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" .
cd "$scratch"
for source in "$scratch"/*.whl "git+file://$checkout"; do
    rm -rf site results
    "$python" -m pip install --quiet --no-deps --target site "$source"
    export PYTHONPATH="$scratch/site"
    "$python" -c "import napari_ultrasound as package; assert package.__file__.startswith('$scratch')"
    site/bin/napari-ultrasound ulm "$checkout/sample_data/bubbles.mat" -o results
    site/bin/napari-ultrasound restore "$checkout/sample_data/teeth/16" -o results/restored --channels 16
    test "$(wc -l < results/localizations.csv)" -gt 500
    test -f site/napari_ultrasound/napari.yaml
done
