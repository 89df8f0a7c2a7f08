import pytest

from support.wikis import new_wiki


@pytest.fixture
def wiki(tmp_path):
    return new_wiki(tmp_path / "wiki")


@pytest.fixture
def papers(tmp_path):
    """Writes files into a folder outside the wiki, and gives the folder."""

    def write(files):
        for name, content in files.items():
            (file := tmp_path / "papers" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "papers"

    return write
