"""The manual's `python` and `sh` examples run as they stand."""

import re
import shlex
from pathlib import Path

import pytest

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
EXAMPLES = {
    f"{page.stem} {language}": (language, code)
    for page in PAGES
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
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
