"""Whole runs on pictures: their files, stopping and resuming, and several ranks."""

import json
import os
import shutil
import signal
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboardX.proto.event_pb2 import Event

import oarlock
from oarlock.cli import launch, main, run_directory
from oarlock.cli.pictures import catalogue, fitting, plots, sitting
from oarlock.cli.pictures import state as state_file
from tests.cli.pictures.support import FIXTURES, QUICK, make_folders, swatch, weights


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def data(in_scratch_directory):
    return make_folders("data")


def train(out, *flags):
    return main(["train", "data", *QUICK, "--workers=0", f"--out={out}", *flags])


def record(run):
    return json.loads(Path(run, "run.json").read_text())


def logged(run):
    (log,) = Path(run, "tensorboard").iterdir()
    data, values = log.read_bytes(), []
    while data:
        (length,) = struct.unpack("<Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        values += [(x.tag, event.step, x.simple_value) for x in event.summary.value]
    return values


def after_call(monkeypatch, owner, name, count, action):
    """Makes `action` happen once, when `owner.name` has returned `count` times."""
    original, calls = getattr(owner, name), []

    def watched(*arguments):
        original(*arguments)
        calls.append(1)
        if len(calls) == count:
            action()

    monkeypatch.setattr(owner, name, watched)


def kill():
    raise Killed


def test_a_run_learns_and_leaves_its_reports(data, capsys, monkeypatch):
    names = {"red": r"$\notmath{$", "green": "[bold]vert é", "blue": "青\n"}
    for old, new in names.items():
        (data / old).rename(data / new)
    drawn = []
    monkeypatch.setattr(plots, "draw", lambda *arguments: drawn.append(arguments))
    after_call(monkeypatch, fitting.Fitter, "step", 5, kill)
    with pytest.raises(Killed):
        train("run", "--epochs=10")
    assert train("run", "--epochs=10", "--resume") == 0
    output = capsys.readouterr()
    assert r"3 classes: $\notmath{$, [bold]vert é, 青\n" in output.out
    assert "validation accuracy 1.0000" in output.out
    assert output.err.splitlines()[-1].endswith("val accuracy 1.0000  0:00:00 left")
    metrics = record("run")["metrics"]
    assert metrics["confusion"] == [[2, 0, 0], [0, 2, 0], [0, 0, 2]] == drawn[-1][-1]
    values = logged("run")
    assert [step for tag, step, _ in values if tag == "step/loss"] == list(range(1, 31))
    losses = [x for tag, _, x in values if tag == "epoch/val_loss"]
    assert losses == pytest.approx([epoch["val_loss"] for epoch in metrics["epochs"]])

    assert main(["predict", "run", f"data/{names['red']}", "--json"]) == 0
    assert [x["label"] for x in json.loads(capsys.readouterr().out)] == [names["red"]] * 10

    run = Path("run").absolute()
    monkeypatch.undo()
    assert main(["train", "--resume", f"--out={run}"]) == 0
    assert sorted(os.listdir(run)) == [
        "confusion.png", "curves.png", "model.pdparams", "run.json", "tensorboard",
    ]  # fmt: skip
    assert all(np.std(Image.open(plot)) > 0 for plot in run.glob("*.png"))


def test_a_name_that_no_font_has_is_drawn_as_its_number():
    labels, _ = plots.drawable(("cat", "\U0010fffd", "a" * 20 + "b" * 20))
    assert labels == ["cat", "class 1", "a" * 15 + "…" + "b" * 16]


@pytest.mark.usefixtures("without_extras")
class TestWithoutPlots:
    def test_the_missing_extra_is_named_first(self, capsys):
        assert train("run", "--epochs=1", "--val-fraction=0") == 0
        assert "pip install matplotlib tensorboardX" in capsys.readouterr().err.splitlines()[0]
        assert sorted(os.listdir("run")) == ["model.pdparams", "run.json"]
        assert "val_accuracy" not in record("run")["metrics"]

    def test_only_the_settings_decide_the_weights(self, monkeypatch):
        assert train("a") == train("b", "--seed=1") == train("c", "--augment=none") == 0
        monkeypatch.setattr(catalogue, "_MEMORY_BYTES", 2000)
        assert train("d", "--workers=2") == 0
        assert weights("b") != weights("a") == weights("d") != weights("c")

    def test_no_workers_means_no_process(self, monkeypatch):
        monkeypatch.setattr(os, "fork", kill)
        assert train("run", "--epochs=1") == 0

    def test_a_kill_after_any_save_resumes_to_the_same_run(self, monkeypatch):
        copies = []

        def write_and_copy(directory, state, write=state_file.write):
            write(directory, state)
            copies.append(shutil.copytree(directory, f"after-{len(state.steps)}"))

        with monkeypatch.context() as patch:
            patch.setattr(sitting, "_SECONDS_BETWEEN_SAVES", 0)
            patch.setattr(state_file, "write", write_and_copy)
            assert train("whole", "--epochs=2") == 0
        assert len(copies) == 7
        # What a kill leaves during a save, and between the last two files.
        Path("after-2/.oarlock-0.tmp").write_text("half")
        shutil.copy("whole/model.pdparams", "after-6")
        for copy in copies:
            assert main(["train", "--resume", f"--out={copy}", "--workers=0"]) == 0
            assert (weights(copy), record(copy)) == (weights("whole"), record("whole"))
            assert sorted(os.listdir(copy)) == ["model.pdparams", "run.json"]
        assert train("never-saved", "--epochs=2", "--resume") == 0
        assert weights("never-saved") == weights("whole")

    def test_a_stopped_run_goes_on_only_as_it_began(self, monkeypatch, capsys, data):
        after_call(monkeypatch, fitting.Fitter, "step", 4, lambda: signal.raise_signal(15))
        assert train("my run") == 130
        assert "after step 4; to go on: oarlock train --resume '--out=my run'" in (
            capsys.readouterr().err
        )
        saved = Path("my run/resume.state").read_bytes()

        def refusal(*flags):
            assert train("my run", *flags) == 1
            assert Path("my run/resume.state").read_bytes() == saved
            return capsys.readouterr().err

        assert "add --resume" in refusal()
        assert "--epochs 3, not 4" in refusal("--resume", "--epochs=4")
        monkeypatch.setattr(run_directory, "_SECONDS_FOR_LOCK", 0)
        with run_directory.locked(Path("my run")):
            assert "another process" in refusal("--resume")
        swatch("red", 99).save(data / "red/0.png")
        assert "not those that the run began with" in refusal("--resume")
        assert main(["predict", "my run", "data"]) == 1
        assert "unfinished" in capsys.readouterr().err

    def test_a_stored_state_still_resumes(self, capsys):
        shutil.copytree(FIXTURES / "resume-version-1", "run")
        assert main(["train", "data", "--resume", "--out=run", "--workers=0"]) == 0
        assert "resuming after step 20 of 36" in capsys.readouterr().out
        expected = record(FIXTURES / "run-version-2")["metrics"]["val_loss"]
        assert record("run")["metrics"]["val_loss"] == pytest.approx(expected, rel=0.05)

    def test_a_damaged_or_newer_state_is_refused(self, capsys, write):
        oarlock.save({"format": "oarlock-resume", "version": 2}, "newer/resume.state")
        write("damaged/resume.state", "text")
        assert train("newer", "--resume") == train("damaged", "--resume") == 1
        said = capsys.readouterr().err
        assert "needs a newer Oarlock" in said
        assert "cannot resume from damaged/resume.state" in said

    def test_a_loss_that_is_not_finite_stops_the_run(self, capsys):
        assert train("run", "--lr=1e30") == 1
        assert "--lr below" in capsys.readouterr().err
        assert not Path("run/run.json").exists()

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ("--model resnet18", "--model=resnet18 needs pictures"),
            ("data --resume", "--resume needs --out"),
            ("--resume --out run", "nothing is saved in run"),
            ("absent", "absent: No such file"),
            ("\x1b[2J", r"\x1b[2J: No such file"),
            ("data --out ./data", "--out needs a directory of its own"),
            ("data -n 4 --batch-size 6", "--batch-size of at least 8"),
            ("data --val data --val-fraction 0.1", "one of --val and --val-fraction"),
            ("data --pretrained timm/resnet18.a1_in1k", "pip install huggingface_hub"),
            ("data --pretrained weights/a.pth", "there is no weights/a.pth"),
        ],
    )
    def test_a_bad_command_leaves_nothing(self, words, message, capsys):
        assert main(["train", *words.split()]) != 0
        assert message in capsys.readouterr().err
        assert os.listdir() == ["data"]


# Stands for `-m oarlock` on each rank. Starting ranks is slow, so one job makes two runs.
RANK = """
    import os, signal, sys

    sys.modules["matplotlib"] = None  # The plots would take most of the time.
    from oarlock.cli import main
    from oarlock.cli.pictures.fitting import Fitter
    from oarlock.foundation import job

    def step_and_stop(fitter, *batch, step=Fitter.step):
        step(fitter, *batch)
        if job.rank() == 0 and len(fitter._state.steps) == 4:
            told, tell = os.pipe()
            os.set_blocking(tell, False)
            signal.set_wakeup_fd(tell)
            os.kill(int(launcher), signal.SIGTERM)
            os.read(told, 1)  # Until the launcher has passed it on.

    _, launcher, *words = sys.argv
    if "--resume" not in words:
        assert main([word.replace("--out=run", "--out=whole") for word in words]) == 0
        Fitter.step = step_and_stop
    sys.exit(main(words))
"""


def test_two_ranks_stop_together_and_resume_to_the_same_weights(write, monkeypatch, capfd):
    def launch_script(program, *arguments, start=launch.main, **options):
        assert program[:2] == ["-m", "oarlock"]
        start([str(write("rank.py", RANK)), str(os.getpid()), *program[2:]], *arguments, **options)

    monkeypatch.setattr(launch, "main", launch_script)
    assert train("run", "-n2", "--epochs=7") > 128
    said = "".join(capfd.readouterr())
    assert said.count("validation accuracy 1.0000") == 1
    assert np.sum(record("whole")["metrics"]["confusion"]) == 6
    assert "Traceback" not in said
    assert said.count("interrupted after step") == said.count("interrupted after step 4;") == 1
    assert main(["train", "--resume", "--out=run", "--workers=0"]) == 0
    assert weights("run") == weights("whole")
