"""Doing a request's work in the pool."""

import asyncio
from collections.abc import Callable
from typing import Any, Concatenate, cast

from starlette.requests import ClientDisconnect, Request

from service.heavy.pool import Kind, Pool
from service.heavy.process import Context
from service.web.bodies import Body


async def offload[**P, T](
    request: Request,
    kind: Kind,
    work: Callable[Concatenate[Context, P], T],
    *arguments: P.args,
    **_: P.kwargs,
) -> T:
    """`work` is a module's function. It, its arguments and its result are pickled.

    A `Body` among the arguments is closed afterwards. Work whose client has left is ended, unless
    it is an upload, which the client may count on.
    """
    pool: Pool = request.app.state.pool
    bodies = [argument for argument in arguments if isinstance(argument, Body)]
    size = sum(body.size for body in bodies)
    working = asyncio.create_task(pool.run(kind, work, arguments, size))
    leaving = asyncio.create_task(_until_the_client_leaves(request))
    awaited: list[asyncio.Task[Any]] = [working] if kind == "upload" else [working, leaving]
    try:
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return cast(T, working.result())
    finally:
        working.cancel()
        leaving.cancel()
        for body in bodies:
            body.close()


async def _until_the_client_leaves(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
