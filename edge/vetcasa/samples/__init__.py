"""Fields pooled into a sample's result."""

from vetcasa.samples.pooling import pool

__all__ = ["pool"]
