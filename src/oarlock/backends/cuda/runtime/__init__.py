"""What every GPU kernel stands on: the stream, memory, and compiling and launching CUDA C."""
