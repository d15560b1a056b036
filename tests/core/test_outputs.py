import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.errors import SpacError
from spac.core.outputs import (
    has_stamp,
    is_stamped,
    locked,
    replacing,
    require_free,
    stamp_file,
    stamped,
    write_stamped,
    write_whole,
)


def test_a_folder_is_free_if_it_is_new_empty_or_marked(tmp_path):
    require_free(tmp_path / "new")
    (tmp_path / ".DS_Store").touch()
    require_free(tmp_path)
    (tmp_path / ".git").mkdir()
    for marker in (None, "run.json"):
        with pytest.raises(SpacError, match="something else"):
            require_free(tmp_path, marker)
    (tmp_path / "run.json").touch()
    require_free(tmp_path, "run.json")
    with pytest.raises(SpacError, match="is a file"):
        require_free(tmp_path / "run.json")


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    write_whole(path := tmp_path / "new" / "file", "old")
    with pytest.raises(OSError), replacing(path) as partial:
        partial.write_text("half")
        raise OSError
    assert [(one.name, one.read_text()) for one in path.parent.iterdir()] == [("file", "old")]


def test_one_run_holds_a_folder_and_clears_a_killed_one_s_scratch(tmp_path):
    (leftover := tmp_path / ".a.partial").touch()
    with locked(tmp_path), pytest.raises(SpacError, match="Another run"), locked(tmp_path):
        pass
    assert not leftover.exists()


@given(st.binary(max_size=100), st.text(max_size=9))
def test_a_stamp_holds_only_for_its_job_and_content(content, job):
    assert is_stamped(stamped(content, job), job)
    assert not is_stamped(content, job)
    assert not is_stamped(stamped(content, job), f"{job}2")
    assert not is_stamped(b"edit" + stamped(content, job), job)


def test_only_the_same_job_replaces_a_stamped_file(tmp_path):
    for content in (b"first", b"second"):
        write_stamped(tmp_path / "sheet", content, "check")
    with pytest.raises(SpacError, match="something else"):
        write_stamped(tmp_path / "sheet", b"third", "prior")
    assert (tmp_path / "sheet").read_bytes().startswith(b"second")


@pytest.mark.parametrize("size", [0, 2**20, 2**20 + 1])
def test_a_file_is_stamped_in_place_as_its_bytes_would_be(tmp_path, size):
    (path := tmp_path / "file").write_bytes(bytes(size))
    assert not has_stamp(path, "job")
    stamp_file(path, "job")
    assert path.read_bytes() == stamped(bytes(size), "job")
    assert has_stamp(path, "job") and not has_stamp(path, "other")
