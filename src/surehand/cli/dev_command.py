"""`surehand dev`."""

import os
import socket
import threading
import webbrowser
from contextlib import suppress

import click

from surehand.cli.options import Source, source_option, store_option
from surehand.cli.serve_command import Options, app_of, server_settings, serving


@click.command("dev")
@source_option
@store_option
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the console's address.")
def command(source: Source, store: str | None, port: int, no_browser: bool) -> None:
    """Open the console, and reload the skills as they change.

    It serves on loopback. The address carries a code that signs you in once, with every role, until this process ends.
    """
    try:
        from surehand.serve.http.callers import Developer
    except ModuleNotFoundError as error:
        raise click.ClickException(str(error)) from None
    import uvicorn

    options = Options(source, store, reload=True)
    # The port is ours before the browser opens, or the code could go to another program's page.
    with serving(options) as skills, _listen(port) as listener:
        home = f"http://127.0.0.1:{listener.getsockname()[1]}/#code="
        developer = Developer(skills, lambda code: click.echo(f"To sign in from another tab: {home}{code}", err=True))
        app, address = app_of(skills, options, developer), home + developer.code
        click.echo(f"The console, until you press Ctrl-C:\n\n    {address}\n", err=True)
        if not no_browser:  # In a thread, since some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning", **server_settings(skills))).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise click.ClickException(f"Port {port} cannot be used: {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Asyncio does so only for sockets that it made.
    return listener
