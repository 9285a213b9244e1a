"""The child process that keeps torch, numba and long work out of Slicer's own process."""
