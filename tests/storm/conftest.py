import pytest


@pytest.fixture(autouse=True)
def evidence_goes_to_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
