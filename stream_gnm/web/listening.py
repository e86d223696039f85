"""An HTTP server on a thread of its own, where a slow client holds up nothing."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from aiohttp import web

from stream_gnm.core.errors import UserError
from stream_gnm.web.settings import Address

IDLE_SECONDS = 75


def bind(address: Address) -> socket.socket:
    """A listening socket, or one line on why there is none."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise UserError(f"cannot listen on {address}: {cause}; choose another --http") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{Address(*listener.getsockname()[:2])}"


@contextmanager
def serving(app: web.Application, listener: socket.socket) -> Iterator[None]:
    """Answer requests for as long as the block runs, then close the socket."""
    runner = web.AppRunner(
        app,
        access_log=None,
        keepalive_timeout=IDLE_SECONDS,
        shutdown_timeout=0.5,
        handler_cancellation=True,
    )

    async def start() -> None:
        await runner.setup()
        await web.SockSite(runner, listener).start()

    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
