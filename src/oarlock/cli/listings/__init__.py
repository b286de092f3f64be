"""What `oarlock inspect` prints for each kind of file."""
