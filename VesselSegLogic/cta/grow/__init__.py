"""Region growing with a running mean, which by default stops where it leaks."""

from .region import grow_region

__all__ = ["grow_region"]
