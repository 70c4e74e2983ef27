import re

import zslengine
from tests.engine import settings_page

ENGINE_PAGE = (settings_page.PATH.parent / "engine.md").read_text(encoding="utf-8")


def test_the_settings_page_matches_the_schemas():
    assert settings_page.PATH.read_text(encoding="utf-8") == settings_page.page()


def test_every_public_name_is_documented():
    assert [name for name in zslengine.__all__ if not re.search(rf"`{name}\b", ENGINE_PAGE)] == []


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", ENGINE_PAGE, re.DOTALL)), {})
    t1, _, estimated, exported = capsys.readouterr().out.splitlines()
    assert float(t1) > 80
    assert estimated == "[29]"
    assert exported == "['class 0', 'class 1', 'class 2']"
