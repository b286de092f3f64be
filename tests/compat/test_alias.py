"""`as_paddle` changes the process for good, so each test has a process of its own."""

import importlib
import pkgutil
import textwrap

import pytest

import oarlock
from oarlock.compat.paths import DEEP_PATHS, LEFT_OUT, PUBLIC_MODULES


@pytest.fixture
def aliased(write, python):
    def run(body, **options):
        program = "import sys, oarlock\noarlock.as_paddle()\n" + textwrap.dedent(body)
        return python(write("program.py", program), **options)

    return run


def test_every_import_form_gives_oarlock_itself(aliased):
    result = aliased("""
        import paddle
        import paddle.nn.functional as F
        from paddle import nn
        from paddle.io import DataLoader
        oarlock.as_paddle()
        print(paddle is oarlock, F is oarlock.nn.functional, nn is oarlock.nn)
        print(DataLoader is oarlock.io.DataLoader)
    """)
    assert result.stdout.split() == ["True"] * 4


def test_the_table_names_real_modules_and_has_no_gaps():
    for module in PUBLIC_MODULES.values():
        importlib.import_module(module)
    assert not PUBLIC_MODULES.keys() & DEEP_PATHS.keys()
    paths = {*PUBLIC_MODULES, *DEEP_PATHS}
    assert not paths & LEFT_OUT.keys()
    assert {path.rpartition(".")[0] for path in paths} <= paths | {""}


def test_every_room_is_in_the_table_or_meant_to_be_internal():
    internal = {
        "__main__",
        "backends",
        "cli",
        "compat",
        "compiler",
        "core",
        "foundation",
        "ops",
        "serialization",
    }
    rooms = {room.name for room in pkgutil.iter_modules(oarlock.__path__)}
    assert {room for room in rooms if f"paddle.{room}" not in PUBLIC_MODULES} == internal


def test_importing_every_path_copies_and_damages_nothing(write, python):
    program = """
        import collections, importlib, sys, oarlock
        from oarlock.compat.paths import DEEP_PATHS, PUBLIC_MODULES
        for module in PUBLIC_MODULES.values():
            importlib.import_module(module)
        before = {n: dict(vars(m)) for n, m in sys.modules.items() if n.startswith("oarlock")}

        oarlock.as_paddle()
        for path, module in PUBLIC_MODULES.items():
            assert importlib.import_module(path) is sys.modules[module], path
        for path in DEEP_PATHS:
            assert importlib.import_module(path).__name__ == path

        for name, members in before.items():
            now = vars(sys.modules[name])
            assert [key for key in members if now[key] is not members[key]] == [], name
        modules = {m for m in sys.modules.values() if "oarlock" in str(vars(m).get("__file__"))}
        print(max(collections.Counter(m.__file__ for m in modules).values()))
    """
    assert python(write("program.py", program)).stdout == "1\n"


def test_deep_paths_offer_the_same_objects(aliased):
    result = aliased("""
        import paddle
        print(paddle.nn.layer.container.Sequential is paddle.nn.Sequential)
        print(paddle.framework.io.save is paddle.save)
        import paddle.nn.layer.container as container
        from paddle.nn.layer import Sequential
        from paddle.framework import ParamAttr
        from paddle.io.dataloader.collate import *
        print(container.Sequential is Sequential is paddle.nn.Sequential)
        print(ParamAttr is paddle.ParamAttr, default_collate_fn is paddle.io.default_collate_fn)
        print(not hasattr(paddle.base, "ops"))
        print(paddle.nn.layer.Conv2D is paddle.nn.Conv2D, paddle.tensor.math.sum is paddle.sum)
    """)
    assert result.stdout.split() == ["True"] * 8


def test_missing_and_internal_modules_are_explained(aliased):
    names = [
        "paddle.fluid",
        "paddle.nn.absent",
        "paddle.nn.layer.absent",
        "paddle.core",
        "paddle.backends",
        "paddle.io.loader",
        "paddle.__main__",
    ]
    result = aliased(f"""
        for name in {names}:
            try:
                __import__(name)
            except ModuleNotFoundError as error:
                print(error.name, "Oarlock" in str(error))
    """)
    assert result.stdout.splitlines() == [f"{name} True" for name in names]


def test_find_spec(aliased):
    result = aliased("""
        from importlib.util import find_spec, module_from_spec
        names = ["paddle", "paddle.io", "paddle.nn.layer.norm", "paddle.fluid", "paddle.nn.absent"]
        print(*[find_spec(name) is not None for name in names])
        spec = find_spec("paddle.io")
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        print(module.Dataset is oarlock.io.Dataset, oarlock.io.__spec__.name)
    """)
    assert result.stdout == "True True True False False\nTrue oarlock.io\n"


def test_classes_pickle_also_under_paddles_names(aliased):
    result = aliased(r"""
        import pickle
        from paddle.nn import Sequential
        print(pickle.loads(pickle.dumps(Sequential)) is Sequential)
        print(pickle.loads(b"cpaddle.nn.layer.container\nSequential\n.") is Sequential)
    """)
    assert result.stdout.split() == ["True"] * 2


def test_a_package_runs_as_main(aliased, write):
    write("extra/launcher/__init__.py")
    write("extra/launcher/__main__.py", "print('ran as', __name__)")
    result = aliased("""
        import runpy
        from oarlock.compat.paths import PUBLIC_MODULES
        oarlock.__path__.append("extra")
        PUBLIC_MODULES["paddle.launcher"] = "oarlock.launcher"
        runpy.run_module("paddle.launcher", run_name="__main__")
    """)
    assert result.stdout == "ran as __main__\n"


def test_an_installed_paddle_is_shadowed(aliased, write):
    write("paddle/__init__.py", "raise SystemExit('the other paddle')")
    write("paddle/fluid.py", "raise SystemExit('the other paddle')")
    result = aliased("import paddle; print(paddle.__name__); import paddle.fluid", check=False)
    assert result.stdout == "oarlock\n"
    assert "ModuleNotFoundError" in result.stderr


def test_an_imported_paddle_is_an_error(write, python):
    write("paddle/__init__.py")
    result = python("-c", "import paddle, oarlock; oarlock.as_paddle()", check=False)
    assert "needs to be called before paddle is imported" in result.stderr
