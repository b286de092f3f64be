"""Moves arrays between the ranks of a job through MPI, and never waits for ever."""
