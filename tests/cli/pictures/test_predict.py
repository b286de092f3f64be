"""`oarlock predict`, on the stored runs of each version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oarlock.cli import digits, main
from tests.cli.pictures.support import COLOURS, FIXTURES, swatch

DIGITS, PICTURES = (str(FIXTURES / f"run-version-{version}") for version in (1, 2))


def test_labels_and_confidences_are_printed(capsys):
    for colour in COLOURS:
        swatch(colour, 50, (40, 30)).save(f"{colour}.jpg")
    assert main(["predict", PICTURES, "red.jpg", "green.jpg", "blue.jpg", "--json", "--top=9"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert [result["label"] for result in results] == list(COLOURS)
    first, second, third = results[0]["top"]
    assert sum(x["confidence"] for x in (first, second, third)) == pytest.approx(1)
    assert main(["predict", PICTURES, "red.jpg", "--top=2"]) == 0
    assert capsys.readouterr().out == (
        f"red.jpg: red {first['confidence']:.1%}, {second['label']} {second['confidence']:.1%}\n"
    )


def test_a_broken_picture_fails_only_itself(write, capsys):
    swatch("blue", 0).save("b.png")
    write("a.png", "text")
    assert main(["predict", PICTURES, "a.png", "b.png", "--json"]) == 1
    output = capsys.readouterr()
    broken, whole = json.loads(output.out)
    assert (sorted(broken), whole["label"]) == (["error", "path"], "blue")
    assert "skipped a.png: it is not a picture" in output.err
    assert "skipped 1 of 2 pictures" in output.err


@pytest.mark.parametrize("is_on_paper", [False, True])
def test_a_released_digits_run_reads_pictures_of_digits(is_on_paper, capsys):
    images, labels = (part[:60] for part in digits.load_split()[1].tensors)
    for number, image in enumerate(images):
        picture = Image.fromarray(np.uint8(image[..., 0] * 255))
        if is_on_paper:
            ink, picture = picture.resize((80, 80)), Image.new("RGB", (200, 150), "ivory")
            picture.paste("navy", (90, 20), ink)
        picture.save(f"{number:02}.png")
    assert main(["predict", DIGITS, ".", "--json"]) == 0
    found = [int(result["label"]) for result in json.loads(capsys.readouterr().out)]
    assert np.mean(found == labels) >= 0.9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "needs a newer Oarlock"),
        ('"oarlock-run"', '"other"', "not in the format"),
        ('"input"', '"output"', "lacks 'input'"),
        ('"width": 4', '"width": 5', "another model's"),
        ('"blue",', "", "no probability per class"),
        ("{", "", "cannot use the run"),
    ],
)
def test_a_damaged_record_is_explained(old, new, message, capsys):
    record = Path(shutil.copytree(PICTURES, "run"), "run.json")
    record.write_text(record.read_text().replace(old, new, 1))
    swatch("red", 0).save("a.png")
    assert main(["predict", "run", "a.png"]) == 1
    assert message in capsys.readouterr().err
