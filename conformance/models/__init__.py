"""Models of real projects, unedited, with the same weights under Paddle and Oarlock."""
