"""The daemon as a whole: its loops, its HTTP server, and how they start and stop."""

import logging
import os
import signal
import socket
import threading
import time
from functools import partial

import uvicorn
from prometheus_client import ProcessCollector

from reconciler.app import tokens
from reconciler.app.api import Reconciler
from reconciler.daemon import duties, logs
from reconciler.daemon.dispatching import Dispatcher
from reconciler.daemon.loops import Loop
from reconciler.daemon.polling import Poller
from reconciler.daemon.pool import Pool
from reconciler.daemon.reconciling import SpecApplier
from reconciler.daemon.sending import Sender
from reconciler.model.errors import ReconcilerError
from reconciler.server.application import create_app
from reconciler.server.health import Health

log = logging.getLogger(__name__)

#: After a signal, runs get the first to finish, and the process is gone by the second.
FINISH_SECONDS = 4.0
EXIT_SECONDS = 8.0


def run(
    reconciler: Reconciler, host: str, port: int, workers: int, poll_seconds: float, log_format: str
) -> None:
    """Serve until SIGTERM or SIGINT."""
    logs.configure(log_format)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())

    listener = _listen(host, port)
    state = reconciler.database.label
    health = Health()
    ProcessCollector(registry=health.registry)
    config = uvicorn.Config(
        create_app(reconciler, health, admin_token=tokens.for_daemon(reconciler)),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    serving = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)

    own = reconciler.acting_as(f"daemon@{socket.gethostname()}")
    dispatcher = Dispatcher(own, Pool(own, workers, log_format), health.registry)
    poller, sender = Poller(own, poll_seconds), Sender(own)
    dispatching = Loop("runs", dispatcher.step, health, pause=0)
    loops = [
        dispatching,
        # A first apply opens every table, which takes a while on an object store.
        Loop("specs", SpecApplier(own, health).step, health, pause=0, patience=1800),
        Loop("triggers", partial(duties.fire_triggers, own, time.monotonic()), health, pause=0.25),
        Loop("commits", poller.step, health, pause=0.25),
        Loop("incidents", partial(duties.review_incidents, own), health, pause=0.5),
        Loop("outbox", sender.step, health, pause=0.25),
        Loop("pruning", partial(duties.prune, own), health, pause=3600, patience=1800),
    ]
    for thread in (serving, *loops):
        thread.start()
    about = {"specs": reconciler.specs, "state": state, "workers": workers}
    log.info("Listening on %s", _url(listener), extra=about)

    stopping.wait()
    log.info("Stopping")
    signalled_at = time.monotonic()
    _exit_after(EXIT_SECONDS)
    health.ready, server.should_exit = False, True
    for loop in loops:
        loop.stop()
    dispatching.join()
    dispatcher.wind_down(signalled_at + FINISH_SECONDS)
    for thread in (serving, *loops):
        thread.join()
    poller.close()
    sender.close()
    log.info("Stopped")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise ReconcilerError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another address with --listen."
        ) from None
    # asyncio does this only for sockets of its own, and without it each response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _exit_after(seconds: float) -> None:
    """Whatever still hangs by then is safe to abandon: the queue and the outbox are durable."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
