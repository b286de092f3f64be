"""Lets one job run many checks, since starting its ranks costs more than any of them."""

import traceback

import paddle.distributed as dist


def run_all(namespace):
    for name, function in namespace.items():
        if name.startswith("check_"):
            try:
                function()
            except AssertionError:
                traceback.print_exc()
            else:
                print(f"passed {name} on rank {dist.get_rank()}")
