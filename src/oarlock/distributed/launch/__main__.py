"""`python -m paddle.distributed.launch`."""

from oarlock.distributed.launch import launch

if __name__ == "__main__":
    launch()
