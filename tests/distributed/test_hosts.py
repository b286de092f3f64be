"""Jobs on several hosts, which are network namespaces that the test makes."""

import os
import shutil
import subprocess

import pytest

from oarlock.distributed.launching.hosts import Host, parse_list, read_file, spread
from tests.distributed.conftest import PROGRAMS
from tests.distributed.test_faults import FAULTY, LAUNCH, outcome, wait_for_training
from tests.distributed.test_results import require_passes

ADDRESSES = "10.231.0.1", "10.231.0.2"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True)


@pytest.fixture
def network(write):
    """Two namespaces joined only to each other, and the command that launches a job on both."""
    first, second = names = [f"oarlock-{os.getpid()}-{address}" for address in ADDRESSES]
    try:
        ip(f"netns add {first}")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs iproute2, and the right to make network namespaces")
    try:
        ip(f"netns add {second}")
        ip(f"link add wire netns {first} type veth peer name wire netns {second}")
        for name, address in zip(names, ADDRESSES, strict=True):
            for step in (f"addr add {address}/24 dev wire", "link set wire up", "link set lo up"):
                ip(f"-n {name} {step}")
        rsh = write(
            "rsh",
            f"""\
            #!/bin/sh
            host=$1; shift
            exec {shutil.which("ip")} netns exec oarlock-{os.getpid()}-$host sh -c "$*"
            """,
        )
        rsh.chmod(0o755)
        hosts = write("hosts", "\n".join(ADDRESSES))
        command = "ip", "netns", "exec", first, *LAUNCH, "--hostfile", hosts, "--rsh", rsh
        # The two share a kernel and a host name, which real hosts would not.
        yield command, {"HYDRA_IFACE": "wire", "UCX_TLS": "tcp,self"}, second
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def test_two_hosts(network, start):
    command, variables, _ = network
    code, out, errors = outcome(start(*command, PROGRAMS / "collectives.py", **variables))
    assert code == 0, errors
    require_passes("collectives.py", 2, subprocess.CompletedProcess([], code, out, errors))


def test_cut_link(network, start):
    command, variables, second = network
    job = start(*command, "--timeout", 4, FAULTY, "none", **variables)
    wait_for_training(job)
    ip(f"-n {second} link set wire down")
    code, _, errors = outcome(job)
    assert code == 1 and "no answer from rank 1: stalled, or cut off" in errors, errors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_host_file_as_people_write_it(tmp_path, encoding):
    path = tmp_path / "hosts"
    path.write_text("a:2\r\n\r\n# rack 2\r\n b\tslots = 3 # new\r\nme@c.lan \r\nd 4", encoding)
    assert read_file(path) == [Host("a", 2), Host("b", 3), Host("me@c.lan", None), Host("d", 4)]


@pytest.mark.parametrize("text", ["", "a:0", "a:x", "-oProxyCommand=x", "a;reboot", "a b"])
def test_bad_host_list(text):
    with pytest.raises(ValueError, match="needs hosts as NAME"):
        parse_list(text)


def test_ranks_are_spread_over_the_hosts():
    assert spread(parse_list("a,b"), None) == {"a": 1, "b": 1}
    assert spread(parse_list("a,b,c"), 5) == {"a": 2, "b": 2, "c": 1}
    assert spread(parse_list("a,b,c"), 1) == {"a": 1}
    assert spread(parse_list("a:2, b, a"), 4) == {"a": 3, "b": 1}
    with pytest.raises(ValueError, match="the 3 ranks that the hosts list, got 2"):
        spread(parse_list("a:2,b"), 2)
