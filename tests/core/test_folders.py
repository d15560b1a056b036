import os

from spac.core.folders import find_files


def test_links_are_followed_once_and_what_is_not_searched_is_named(tmp_path, monkeypatch):
    top = tmp_path / "top"
    for name in ("top/10.jpg", "top/2.jpg", "top/z/a.jpg", "top/.git/b", "top/shut/c.jpg", "disk/d.jpg", "e.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for link, target in {"card": "disk", "alias": "top/z", "z/loop": "top", "up": ".", "gone": "unplugged"}.items():
        (top / link).symlink_to(tmp_path / target)

    def scandir(path, real=os.scandir):
        if path.name == "shut":
            raise PermissionError(13, "Permission denied")
        return real(path)

    said = []
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        found = find_files(top, report=said.append)
    assert [path.relative_to(top).as_posix() for path in found] == ["2.jpg", "10.jpg", "card/d.jpg", "z/a.jpg"]
    assert sorted(line.split()[0] for line in said) == [str(top / name) for name in ("gone", "shut", "up")]
    assert len(find_files(top, depth=0)) == len(find_files(top, skip=lambda folder: True)) == 2
