import collections

import pytest

from oarlock import utils


def test_try_import():
    assert utils.try_import("collections") is collections
    with pytest.raises(ImportError, match="pip install no_such_package`"):
        utils.try_import("no_such_package.child")
    with pytest.raises(ImportError, match=r"^my advice$"):
        utils.try_import("no_such_package", "my advice")


def test_require_version():
    utils.require_version("3.3.1.0", "3.3.1")
    for bounds in [("3.10",), ("2", "3.3")]:
        with pytest.raises(RuntimeError, match=r"got 3\.3\.1"):
            utils.require_version(*bounds)
    with pytest.raises(ValueError, match="a version such as"):
        utils.require_version("3.x")
    with pytest.raises(TypeError, match="string"):
        utils.require_version(3)


def test_deprecated():
    def at(level, since="2.0"):
        @utils.deprecated("paddle.new", since, "slow", level)
        def old(x):
            """Doubles."""
            return 2 * x

        return old

    assert at(0)(1) == at(1, since="9.0")(1) == 2
    assert at(0).__doc__.endswith("since 2.0. Use paddle.new instead. Reason: slow\n\nDoubles.")
    with pytest.warns(FutureWarning, match="old is deprecated"):
        assert at(1)(2) == 4
    with pytest.raises(RuntimeError, match="old is deprecated"):
        at(2)(1)


def test_run_check(capsys):
    utils.run_check()
    assert "works on this CPU" in capsys.readouterr().out


def test_structures():
    Pair = collections.namedtuple("Pair", "left right")
    nest = {"b": [1, Pair(2, "text")], "a": (3,)}
    assert utils.flatten(nest) == [3, 1, 2, "text"]
    assert utils.pack_sequence_as(nest, utils.flatten(nest)) == nest
    doubled = utils.map_structure(lambda x, y: x + y, nest, nest)
    assert (list(doubled), doubled["b"][1].right, doubled["a"]) == (["b", "a"], "texttext", (6,))
    with pytest.raises(ValueError, match="needs 4 leaves, got 1"):
        utils.pack_sequence_as(nest, [1])
