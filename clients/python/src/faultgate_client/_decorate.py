"""Makes a decorator of a context manager."""

import inspect
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import aclosing
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def decorate(function: Function, new_block: Callable[[], Any]) -> Function:
    """Runs each call in a `with` or `async with` of its own. A generator's lasts until the generator ends."""

    def call(*args: object, **kwargs: object) -> object:
        with new_block():
            return function(*args, **kwargs)

    async def call_async(*args: object, **kwargs: object) -> object:
        async with new_block():
            return await function(*args, **kwargs)

    def generate(*args: object, **kwargs: object) -> Generator[object, object, object]:
        with new_block():
            return (yield from function(*args, **kwargs))

    async def generate_async(*args: object, **kwargs: object) -> AsyncIterator[object]:
        async with new_block(), aclosing(function(*args, **kwargs)) as items:
            async for item in items:
                yield item

    wrapper: Callable[..., object] = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_async
    elif inspect.isgeneratorfunction(function):
        wrapper = generate
    elif inspect.isasyncgenfunction(function):
        wrapper = generate_async
    return cast(Function, wraps(function)(wrapper))
