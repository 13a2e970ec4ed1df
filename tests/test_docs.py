"""The manual's `python` and `sh` examples run as they stand."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
EXAMPLES = {
    f"{page.stem} {number}": (language, code)
    for page in PAGES
    for number, (language, code) in enumerate(EXAMPLE.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, sample_data, tmp_path, monkeypatch, cli):
    (tmp_path / "sample_data").symlink_to(sample_data)
    monkeypatch.chdir(tmp_path)
    language, code = EXAMPLES[name]
    if language == "python":
        exec(code, {})
    else:
        for line in code.splitlines():
            cli(*shlex.split(line)[1:])
