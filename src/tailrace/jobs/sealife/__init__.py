"""Sea life: which species are seen most in each country."""

from tailrace.jobs.sealife.job import sealife

__all__ = ["sealife"]
