"""Runs every benchmark, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

NAMES = ("compounding", "probes", "svd_filter", "localization", "srusnet_table4", "ulm_pipeline")
PERIODONTAL = ("restoration", "gingiva")
ON_SCREEN = ("features", "first_use")

for name in NAMES + PERIODONTAL + ON_SCREEN:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
