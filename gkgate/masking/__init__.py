"""Keeping secrets and this machine's paths out of what is committed or posted."""

from gkgate.masking.masker import Masked, Masker
from gkgate.masking.spans import MASK

__all__ = ["MASK", "Masked", "Masker"]
