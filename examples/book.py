#!/usr/bin/env python3
"""Books nodes through psycopg 3. PGHOST, PGDATABASE and libpq's other variables name the server."""

import argparse
import random
import sys
import time
from datetime import timedelta
from typing import Any

import psycopg

RETRIES = 7
EXIT_STATUS = {"NG001": 3, "NG002": 4, "NG003": 5, "NG004": 6}

# What the user typed only ever travels as a parameter.
STATEMENTS = {
    "reserve": """
        SELECT reservation, node, lower(during)::text, upper(during)::text
        FROM nodegroup.reserve(
            nodegroup.request(nodes => %(nodes)s, same => %(same)s, hosts => %(hosts)s,
                              per_node => %(per_node)s, start => %(start)s, duration => %(hours)s),
            %(name)s)""",
    "extend": "SELECT FROM nodegroup.extend(%(id)s, %(until)s)",
    "release": "SELECT FROM nodegroup.release(%(id)s)",
    "list": """
        SELECT id, name, state, starts::text, ends::text, nodes
        FROM nodegroup.reservation_status WHERE owner = current_user""",
}


def hours(text: str) -> timedelta:
    return timedelta(hours=float(text))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    reserve = commands.add_parser("reserve", help="book nodes")
    reserve.add_argument("name")
    reserve.add_argument("hours", type=hours)
    reserve.add_argument("--nodes", type=int, help="how many; by default one")
    reserve.add_argument("--same", nargs="+", metavar="PROPERTY", help="what they have in common")
    reserve.add_argument("--hosts", nargs="+", metavar="HOSTLIST", help="those to choose from")
    reserve.add_argument("--per-node", metavar="RESOURCES", help="by default, whole nodes")
    reserve.add_argument("--start", help='a time or "earliest"; by default now')

    extend = commands.add_parser("extend", help="move the end of a reservation")
    extend.add_argument("id", type=int)
    extend.add_argument("until")

    commands.add_parser("release", help="give back what is left").add_argument("id", type=int)
    commands.add_parser("list", help="show your unfinished reservations")
    return parser.parse_args()


def run(statement: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Above READ COMMITTED a booking can fail to serialize. It is then safe to run it again."""
    with psycopg.connect(autocommit=True) as connection:
        for retry in range(RETRIES):
            try:
                return connection.execute(statement, parameters).fetchall()
            except psycopg.errors.SerializationFailure:
                time.sleep(random.uniform(0, 0.02 * 2**retry))
        return connection.execute(statement, parameters).fetchall()


def main() -> int:
    arguments = parse_arguments()
    try:
        rows = run(STATEMENTS[arguments.command], vars(arguments))
    except psycopg.Error as error:
        print(error, file=sys.stderr)
        return EXIT_STATUS.get(error.sqlstate or "", 1)
    for row in filter(None, rows):
        print(*("" if value is None else value for value in row), sep="\t")
    return 0


if __name__ == "__main__":
    sys.exit(main())
