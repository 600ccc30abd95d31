"""A `cached_property` that never makes one object wait for another.

Before Python 3.12 the standard one holds a single lock for all instances, so that five hundred readers would fetch
their footers one at a time. As in later versions, two threads that ask one object at once may both work it out.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
