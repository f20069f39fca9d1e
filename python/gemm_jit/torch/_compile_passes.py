"""Adds a pass of ours to Inductor's configuration. The user's own passes and Inductor's caches keep working."""

from collections.abc import Callable, Hashable
from typing import Any

from torch._inductor import config, custom_graph_pass
from torch._inductor.custom_graph_pass import CustomGraphPass

from gemm_jit.torch._compile_offers import Compilation

_Offer = Callable[[Any, Compilation], None]

# PyTorch has these from 2.12 and 2.13.
_InferenceAwarePass: Any = getattr(custom_graph_pass, "CustomInferenceAwareGraphPass", ())
_SchedulerPass: Any = getattr(custom_graph_pass, "CustomSchedulerPass", ())


class _Pass:
    """It follows the user's own pass, if there is one. That changes what it is given, or returns it anew."""

    def __init__(self, offer: _Offer, users: Any) -> None:
        self.offer, self.users = offer, users

    def __bool__(self) -> bool:
        """Inductor leaves a false one out of its keys, so that other models still find their cached graphs."""
        return self.users is not None or Compilation.current() is not None

    def __call__(self, given: Any, **keywords: Any) -> Any:
        if self.users is not None:
            returned = self.users(given, **(keywords if isinstance(self.users, _InferenceAwarePass) else {}))
            given = returned if isinstance(returned, list) else given
        if compilation := Compilation.current():
            self.offer(given, compilation)
        return given


class _CacheablePass(_Pass):
    def uuid(self) -> Hashable:
        """A false one turns the caches off, which only the user's pass may do."""
        users = __name__ if self.users is None else self.users.uuid()
        compilation = Compilation.current()
        return (users, compilation.cache_key()) if users and compilation else users


# Inductor caches a graph only if each pass is of the kind that its option takes.
for _kind in filter(None, (CustomGraphPass, _InferenceAwarePass, _SchedulerPass)):
    _kind.register(_CacheablePass)


def add_pass(option: str, offer: _Offer) -> None:
    users = getattr(config, option)
    is_list = isinstance(users, list | tuple)
    if any(isinstance(each, _Pass) for each in (users if is_list else [users])):
        return
    if is_list:
        setattr(config, option, [*users, _CacheablePass(offer, None)])
    else:
        is_cacheable = users is None or isinstance(users, (CustomGraphPass, _SchedulerPass))
        setattr(config, option, (_CacheablePass if is_cacheable else _Pass)(offer, users))
