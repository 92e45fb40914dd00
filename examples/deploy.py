#!/usr/bin/env python3
"""Runs a command whenever a booking starts or ends on some nodes.

PGHOST, PGDATABASE and libpq's other variables name the server.
"""

import argparse
import os
import select
import subprocess
import sys
import time
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

BATCH_SIZE = 100
LONGEST_WAIT = 1.0  # In seconds. It bounds the delay where nodegroup.notify is off.

WAIT = "SELECT least(date_part('epoch', nodegroup.next_event() - now()), %s)"
EVENTS = """
    SELECT action, reservation, nodes, coalesce(owner, '') AS owner,
           coalesce(labels, '{}')::text AS labels, detail ->> 'kind' AS kind
    FROM nodegroup.poll_events(%s, %s)"""


def deploy(command: list[str], event: Any) -> None:
    """No shell is involved, so names and labels stay text."""
    arguments = [*command, event.action, str(event.reservation), *event.nodes]
    environment = os.environ | {"OWNER": event.owner, "LABELS": event.labels}
    if subprocess.run(arguments, env=environment).returncode != 0:
        sys.exit(f"The {event.action} of reservation {event.reservation} has failed.")


def follow(db: psycopg.Connection[Any], consumer: str, command: list[str]) -> None:
    notifications: list[psycopg.Notify] = []
    db.add_notify_handler(notifications.append)
    db.execute("LISTEN nodegroup")
    while True:
        # If the command fails, the batch is rolled back, and comes again after a restart.
        with db.transaction():
            notifications.clear()
            deadline = time.monotonic() + db.execute(WAIT, [LONGEST_WAIT]).fetchall()[0][0]
            events = db.execute(EVENTS, [consumer, BATCH_SIZE]).fetchall()
            for event in events:
                if event.action in ("start", "end") and event.kind != "maintenance":
                    deploy(command, event)
        if not events and not notifications:
            select.select([db], [], [], max(0, deadline - time.monotonic()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("consumer")
    parser.add_argument("command")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    with psycopg.connect(autocommit=True, row_factory=namedtuple_row) as db:
        follow(db, given.consumer, [given.command, *given.arguments])


if __name__ == "__main__":
    try:
        main()
    except psycopg.Error as error:
        sys.exit(str(error))
