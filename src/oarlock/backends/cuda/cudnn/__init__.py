"""A thin layer over cuDNN's front end. `plans.run` builds, chooses, caches and runs a graph."""
