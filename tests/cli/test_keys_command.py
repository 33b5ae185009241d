"""`dactd keys`: overwriting, and a full disk."""

import stat

from dactd.keys import read_pair, read_public
from tests.standins import run_on_tmpfs


def test_overwrite_replaces_a_pair_and_makes_the_secret_private(dactd, tmp_path):
    secret_path = tmp_path / "kiosk.key_secret"
    secret_path.write_text("an old key")
    secret_path.chmod(0o644)
    assert dactd("keys", tmp_path / "kiosk").wait() == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an old key"]
    assert dactd("keys", tmp_path / "kiosk", "--overwrite").wait() == 0
    assert read_pair(secret_path).public == read_public(tmp_path / "kiosk.key")
    assert stat.S_IMODE(secret_path.stat().st_mode) == 0o600


def test_a_full_disk_leaves_no_key_and_no_directory(tmp_path):
    directory = tmp_path / "full"
    # Three of the four files fit.
    result, remaining_paths = run_on_tmpfs(directory, "12k", "keys", directory / "a", directory / "new/b")
    assert (result.returncode, remaining_paths) == (1, [])
    assert "No space left" in result.stderr and len(result.stderr.splitlines()) == 1
