"""Values that are computed on first use, safely beside threads and forks."""

import functools
import sys
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Takes no lock, as in Python 3.12. Before that, all instances of a class shared one.

        A child that was forked while another thread held it would wait for ever.
        """

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
