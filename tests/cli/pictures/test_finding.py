"""Folders, list files and the validation split."""

import shutil
from pathlib import Path

import pytest

from oarlock.cli.errors import CommandError
from oarlock.cli.pictures import catalogue
from oarlock.cli.pictures.list_file import read_list
from tests.cli.pictures.support import make_folders, swatch

EXPECTED = [(Path("set/my cats/é, 1.JPG"), "tabby cat"), (Path("set/dogs/b.png"), "2")]
LISTS = {
    "spaces": "my cats/é, 1.JPG  tabby cat\ndogs/b.png 2\n",
    "quoted spaces": '"my cats/é, 1.JPG" "tabby cat"\ndogs/b.png 2',
    "tabs": "my cats/é, 1.JPG\ttabby cat\ndogs/b.png\t2\n",
    "commas": 'path,label\n"my cats/é, 1.JPG", tabby cat\ndogs/b.png,2\n',
    "excel": "\ufeffTitle;;\r\n\r\nmy cats\\é, 1.JPG;tabby cat;\r\n;;\r\n.\\dogs\\b.png;2;\r\n",
    "label first": "class;file\ntabby cat;my cats/é, 1.JPG\n2;dogs/b.png\n",
    "more columns": "id;file;Label;by\n0;my cats/é, 1.JPG;tabby cat;x\n1;dogs/b.png;2;\n",
    "comments": "# one\nmy cats/é, 1.JPG tabby cat\n# dogs/b.png 3\ndogs/b.png\t2\n",
    "comments, label first": "tabby cat;my cats/é, 1.JPG\n# 3;dogs/b.png\n2;dogs/b.png\n",
    "decomposed": "my cats/e\u0301, 1.JPG;tabby cat\ndogs/b.png;2\n",
    "from here": "set/my cats/é, 1.JPG;tabby cat\nset/dogs/b.png;2\n",
}


@pytest.fixture
def listed(write):
    for path, _ in EXPECTED:
        write(path)

    def listed(text, encoding="utf-8"):
        Path("set/list.txt").write_bytes(text.encode(encoding))
        found = read_list(Path("set/list.txt")).labelled
        return [(path.absolute().relative_to(Path.cwd()), label) for path, label in found]

    return listed


def checked(data, val=None, fraction=0.2):
    return catalogue.checked(*catalogue.find(Path(data), val and Path(val)), fraction, 11, 0)


@pytest.mark.parametrize("form", LISTS)
def test_each_form_of_list_gives_the_same_pictures(form, listed):
    assert listed(LISTS[form]) == EXPECTED


def test_a_label_may_start_with_a_hash(listed):
    found = listed("#ff0000;my cats/é, 1.JPG\n#;dogs/b.png\n")
    assert [label for _, label in found] == ["#ff0000", "#"]
    with pytest.raises(CommandError, match="line 2: '#2' may be a label or a comment"):
        listed("2;dogs/b.png\n#2;my cats/é, 1.JPG\n")


def test_excels_unicode_text_is_read(listed):
    assert listed(LISTS["tabs"], "utf-16") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dogs/b.png,2\ndogs/c.png,\n", "line 2: needs a label"),
        ("dogs/b.png,2,3\n", "line 1: needs one label"),
        ("dogs/b.png 0 1 0\n", "line 1: needs one label"),
        ("dogs/b.png,2\n\ndogs/b.png,3\n", "line 3: line 1 gave this picture the label '2'"),
        ("dogs/b.png,2\ndogs/c.png;2\n", "line 2: needs a picture's path"),
        ("dogs/c.png;2\ndogs/b.png,2\n", "line 1: needs a picture's path"),
        ("cows/a.png 1\n", "no line names a file"),
        ("", "no line names a file"),
        ("dogs/b.png 2\né.png 2", "line 2: .* UTF-8"),
    ],
)
def test_a_doubtful_list_is_refused_by_line(text, message, listed):
    with pytest.raises(CommandError, match=rf"list\.txt.*{message}"):
        listed(text, "cp1252")


def test_litter_order_and_names_change_nothing(write, capsys):
    clean = checked(make_folders("clean"))
    assert (clean.classes, len(clean.training), len(clean.validation)) == (
        ["blue", "green", "red"], 24, 6,
    )  # fmt: skip
    messy = make_folders("messy")
    for name in ("red/._0.png", "red/Thumbs.db", "__MACOSX/red/0.png", ".git/a.png", "read me.txt"):
        write(messy / name, "litter")
    write(messy / "runs/pictures/run.json")
    swatch("red", 99).save(messy / "runs/pictures/curves.png")
    write(messy / "red/broken\x1b[2J.jpg", "text")
    (messy / "blue/more").mkdir()
    (messy / "blue/0.png").rename(messy / "blue/more/写真 1.PNG")
    (messy / "blue/more/up").symlink_to("../..")
    found = checked(messy)
    assert (found.fingerprint(), found.skipped) == (clean.fingerprint(), 1)
    said = capsys.readouterr().err
    assert r"skipped messy/red/broken\x1b[2J.jpg: it is not a picture" in said
    assert "skipped 1 of 31 pictures" in said
    assert "read me.txt" in said

    lines = [f"{path} {path.parent.name}\n" for path in Path("clean").glob("*/*")]
    found = checked(write("list.txt", "".join([*reversed(lines), "gone.png red"])))
    assert (found.fingerprint(), found.skipped) == (clean.fingerprint(), 1)


def test_copies_stay_on_one_side_of_the_split():
    root = make_folders("data", 5)
    for path in list(root.glob("*/*")):
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))
    found = checked(root)
    assert len(found.validation) == 6
    assert not {x.digest for x in found.training} & {x.digest for x in found.validation}


def test_ready_made_parts_are_kept(capsys):
    make_folders("data/Train", 3)
    make_folders("data/valid", 2, first_seed=2)
    make_folders("data/test", 1)
    found = checked("data")
    assert (len(found.training), len(found.validation)) == (9, 6)
    assert "3 validation pictures also in training" in capsys.readouterr().err
    assert checked("data/Train", val="data/valid").fingerprint() == found.fingerprint()
    Path("data/valid/red").rename("data/valid/Red")
    with pytest.raises(CommandError, match="classes that training lacks: Red"):
        checked("data")


def test_train_can_be_a_class_and_numbers_sort_as_numbers():
    root = make_folders("data", 2)
    for old, new in {"red": "train", "green": "10", "blue": "9"}.items():
        (root / old).rename(root / new)
    assert checked(root).classes == ["9", "10", "train"]


def test_too_little_to_train_on_is_refused(write):
    write("loose/a.png")
    with pytest.raises(CommandError, match="a folder of pictures for each class"):
        checked("loose")
    write("one/cat/a.png")
    with pytest.raises(CommandError, match="at least two classes"):
        checked("one")
    write(make_folders("data", 2) / "cat/a.png")
    with pytest.raises(CommandError, match="no training picture can be read for cat"):
        checked("data")
