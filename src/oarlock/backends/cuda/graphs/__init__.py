"""Compiled code as CUDA graphs. `replayer` decides when to record and when to replay."""
