"""The kernels that ops have on the GPU alone. Each module enters its own in `table`."""
