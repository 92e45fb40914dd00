"""Calls every public function as each client would, and compares that with a call in plain SQL.

It prints a line for each call that differs, then the counts. The functions come from the catalog,
and the arguments from the samples below, by their names or else by their types.
"""

import json
import re
import sys
from datetime import datetime, timedelta, timezone

import psycopg
import psycopg2.extras
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

START = datetime(2130, 1, 1, 10, tzinfo=timezone.utc)
HOUR = timedelta(hours=1)
WINDOW = Range(START, START + 2 * HOUR)
REQUEST = {"nodes": 2, "same": ["rack"], "start": "2130-01-01 10:00Z", "duration": "1 hour"}
TIMELINE = "[2130-01-01,2130-01-02) cpus=8"

FLEET = """
    SELECT nodegroup.register_node('n' || i, jsonb_build_object('rack', 'r' || i / 7), 'cpus=8,gpus=2')
    FROM generate_series(1, 9) i;
    SELECT nodegroup.reserve('{"nodes": 2, "start": "2130-01-01 09:00Z", "duration": "4 hours"}');
    SELECT nodegroup.add_dag('d'), nodegroup.add_job('d', 'j');
    UPDATE nodegroup.jobs SET state = 'running';
    CREATE TABLE machines AS SELECT 'm1' AS name;
    SELECT nodegroup.attach('machines');
    CREATE ROLE visitor;
"""
STATE = """
    SELECT ARRAY(SELECT n::text FROM nodegroup.nodes n UNION ALL SELECT a::text FROM nodegroup.allocations a
                 UNION ALL SELECT r::text FROM nodegroup.reservations r UNION ALL SELECT j::text FROM nodegroup.jobs j
                 UNION ALL SELECT m::text FROM nodegroup.metrics m ORDER BY 1)
"""
RESTART_IDS = """
    SELECT setval(oid, 1000) FROM pg_class WHERE relkind = 'S' AND relnamespace = 'nodegroup'::regnamespace
"""
FUNCTIONS = """
    SELECT proname, coalesce(proargnames[1:pronargs], '{}'), ARRAY(SELECT unnest(proargtypes)::regtype::text),
           pronargs - pronargdefaults, provolatile = 'v'
    FROM pg_proc WHERE pronamespace = 'nodegroup'::regnamespace AND prokind = 'f' AND proname !~ '^_' ORDER BY oid
"""


class Hosts(list):
    """A list that goes where SQL has a hostlist."""


BY_TYPE = {
    "text": "cpus", "integer": 2, "bigint": 1, "numeric": 1.5, "boolean": False, "jsonb": {}, "text[]": ["rack"],
    "interval": HOUR, "timestamp with time zone": START, "tstzrange": WINDOW, "regclass": "machines",
    "nodegroup.resources": {"cpus": 4, "memory": "2GiB"}, "nodegroup.timeline": TIMELINE,
    "nodegroup.periodic_timeline": "repeat [2130-01-01,2130-01-08): " + TIMELINE,
}  # fmt: skip
BY_NAME = {
    "request": REQUEST, "request_text": json.dumps(REQUEST), "patch": {"nodes": 3}, "nodes text": Hosts(["n1", "n2"]),
    "hosts": Hosts(["n[1-2]", "n3"]), "names": ["n1", "n2"], "name": "n1", "owner": "visitor", "role": "visitor",
    "level": "viewer", "dag": "d", "job": "j", "parents": ["j"], "scheme": "explicit_plus_dag", "filter": "cpus > 1",
    "measure": "total", "operator": "add", "group_by": "rack", "group_key": {"rack": "r0"}, "mapping": {"name": "name"},
    "properties jsonb": {"rack": "r9"}, "metrics": {"load_avg": 2}, "reports": {"n1": {"load_avg": 2}},
    "body": "NodeName=x1 CPUs=2", "format": "slurm_conf", "dialect": "slurm", "translate_job body": "#SBATCH -N 2",
    "import_dag body": "JOB a a.sub NOOP", "term": "gpus", "devices": None, "factor": 2,
    "unregister_node name": "n9", "add_job name": "k", "subdag": None, "remove_interval amount": {"cpus": 1},
}  # fmt: skip

# request() takes most arguments in several types. Here are two calls, and what each must give.
BUILT = [
    (
        {"nodes": 2, "same": ["rack"], "hosts": ["n1", "n[2-3]"], "match": {"rack": "r0"}, "per_node": {"cpus": 2},
         "filter": ["cpus > 1", "rack = 'a, b'"], "exclusive": True, "start": START, "duration": 26 * HOUR,
         "otherwise": [{"same": None}], "labels": {"ticket": 7}},
        {"start": "2130-01-01 10:00Z", "duration": "26 hours", "filter": ["cpus > 1", "rack = 'a, b'"]},
    ),
    (
        {"nodes": "[2,4]", "hosts": "n[1-3]", "total": "cpus=9", "filter": "cpus > 1", "exclusive": ["rack"],
         "start": "earliest", "not_before": START, "deadline": START + 900 * HOUR, "duration": "2 hours",
         "every": 24 * HOUR, "until": START + 200 * HOUR, "days": ["mon"], "max_wait": 10**6 * HOUR},
        {"not_before": "2130-01-01 10:00Z", "deadline": "2130-02-07 22:00Z", "every": "1 day",
         "until": "2130-01-09 18:00Z", "max_wait": "1000000 hours"},
    ),
]  # fmt: skip


def sample(function, name, sql_type):
    for key in (f"{function} {name}", f"{name} {sql_type}", name):
        if key in BY_NAME:
            return BY_NAME[key]
    return BY_TYPE[sql_type]


def as_json(value):
    if isinstance(value, Range):
        return f"[{value.lower.isoformat()},{value.upper.isoformat()})"
    return value.isoformat() if isinstance(value, datetime) else f"PT{value.total_seconds():.0f}S"


def as_text(value):
    if isinstance(value, dict) or isinstance(value, list) and isinstance(value[0], dict):
        return json.dumps(value)
    if isinstance(value, list):
        return "{" + ",".join(json.dumps(item) for item in value) + "}"
    return value if value is None or isinstance(value, str) else json.dumps(value, default=as_json).strip('"')


def wrapped(value, json_class):
    if isinstance(value, list):
        return [wrapped(item, json_class) for item in value]
    return json_class(value) if isinstance(value, dict) else value


def select(function, arguments):
    return f"SELECT call::text FROM nodegroup.{function}({', '.join(arguments)}) AS call"


# Each client makes a statement and its parameters from a function and a list of (name, type, value).
def plain_sql(function, arguments):
    def literal(sql_type, value):
        if isinstance(value, Hosts):
            return ",".join(value)
        if sql_type == "nodegroup.resources":
            return ",".join(f"{term}={amount}" for term, amount in value.items())
        return as_text(value)

    return select(function, [f"%s::{t}" for _, t, _ in arguments]), [literal(t, v) for _, t, v in arguments]


def psycopg_by_name(function, arguments):
    def adapt(sql_type, value):
        return Jsonb(value) if sql_type == "jsonb" and value is not None else wrapped(value, Jsonb)

    return select(function, [f'"{n}" => %s' for n, _, _ in arguments]), [adapt(t, v) for _, t, v in arguments]


def places(function, arguments, mark):
    """By position, except where the manual says that an argument needs its name."""
    if function == "request":
        return [f'"{n}" => {mark}' for n, _, _ in arguments]
    marks = ["%s" if t.endswith("timeline") else mark for _, t, _ in arguments]
    named = [n in ("p", "files") for n, _, _ in arguments]
    return [f'"{n}" => {marks[i]}' if any(named[: i + 1]) else marks[i] for i, (n, _, _) in enumerate(arguments)]


def psycopg_by_position(function, arguments):
    return select(function, places(function, arguments, "%s")), psycopg_by_name(function, arguments)[1]


def psycopg_binary(function, arguments):
    """Strings are then typed as text, and lists as arrays."""
    return select(function, places(function, arguments, "%b")), psycopg_by_name(function, arguments)[1]


def psycopg_untyped(function, arguments):
    return select(function, [f'"{n}" => %s' for n, _, _ in arguments]), [as_text(v) for _, _, v in arguments]


def psycopg_2(function, arguments):
    def adapt(value):
        if isinstance(value, Range):
            return psycopg2.extras.DateTimeTZRange(value.lower, value.upper)
        if isinstance(value, list) and not isinstance(value[0], dict):
            return list(value)
        return psycopg2.extras.Json(value) if isinstance(value, (dict, list)) else value

    return select(function, places(function, arguments, "%s")), [adapt(v) for _, _, v in arguments]


def postgrest_post(function, arguments):
    """PostgREST reads the body as a record with the types of the function's arguments."""
    if not arguments:
        return select(function, []), []
    columns = ", ".join(f'"{n}" {t}' for n, t, _ in arguments)
    call = ", ".join(f'"{n}" := body."{n}"' for n, _, _ in arguments)
    return (
        f"SELECT call::text FROM json_to_record(%s) AS body ({columns}), nodegroup.{function}({call}) AS call",
        [json.dumps({n: v for n, _, v in arguments}, default=as_json)],
    )


def postgrest_get(function, arguments):
    return select(function, [f'"{n}" := %s::{t}' for n, t, _ in arguments]), [as_text(v) for _, _, v in arguments]


CLIENTS = [psycopg_by_position, psycopg_by_name, psycopg_binary, psycopg_untyped, psycopg_2, postgrest_post, postgrest_get]
connection = psycopg.connect(prepare_threshold=None)
old_connection = psycopg2.connect("")


def outcome(client, statement, parameters, writes):
    """The rows and the state afterwards, or the error. The present time is blanked out."""
    db = old_connection if client is psycopg_2 else connection
    cursor = db.cursor()
    try:
        # PostgREST runs a function that is not volatile in a read-only transaction.
        cursor.execute(RESTART_IDS if writes else "SET TRANSACTION READ ONLY")
        cursor.execute(statement, parameters)
        rows = cursor.fetchall()
        if writes:
            cursor.execute(STATE)
            rows += cursor.fetchall()
        return re.sub(r"\b20\d\d-\d\d-\d\d[ T][\d:.]+", "now", str(rows))
    except (psycopg.Error, psycopg2.Error) as error:
        return f"ERROR {error.diag.sqlstate} {error.diag.message_primary}"
    finally:
        db.rollback()


def rivals(functions, function, keys):
    """PostgREST's rule: it finds the overloads that have all the keys and need no others, and there must be one."""
    return [f for f in functions if f[0] == function and set(f[1][: f[3]]) <= keys <= set(f[1])]


def main():
    connection.execute(FLEET)
    connection.commit()
    functions = connection.execute(FUNCTIONS).fetchall()
    connection.commit()
    calls = refused = 0

    for function, names, types, required, writes in functions:
        for count in {required, len(names)}:
            if len(rivals(functions, function, set(names[:count]))) != 1:
                print(f"PostgREST cannot choose {function}({', '.join(names[:count])})")
            if function == "request":
                continue
            arguments = [(n, t, sample(function, n, t)) for n, t in zip(names[:count], types)]
            expected = outcome(plain_sql, *plain_sql(function, arguments), writes)
            calls += 1
            if expected.startswith("ERROR"):
                refused += 1
                print(function, names[:count], expected, file=sys.stderr)
            if expected.startswith(("ERROR 42", "ERROR 25", "ERROR XX")):
                print(f"{function}{names[:count]} cannot be called: {expected}")
            for client in CLIENTS:
                actual = outcome(client, *client(function, arguments), writes)
                # The page of report() is drawn from the present time, so only its head is compared.
                length = 200 if function == "report" else None
                if actual[:length] != expected[:length]:
                    print(f"{client.__name__}: {function}{names[:count]} gives {actual[:300]}, not {expected[:300]}")

    types = next(dict(zip(f[1], f[2])) for f in functions if f[0] == "request")
    explain = "SELECT e::text FROM ({}) AS built (request), nodegroup.explain(request::jsonb) AS e"
    for values, written in BUILT:
        expected = outcome(plain_sql, explain.format("SELECT %s"), [json.dumps(values | written)], False)
        if "verdict" not in expected:
            print(f"the request is no good: {expected}")
        for client in CLIENTS:
            statement, parameters = client("request", [(n, types[n], v) for n, v in values.items()])
            actual = outcome(client, explain.format(statement), parameters, False)
            keys = outcome(client, f"SELECT count(*) FROM ({statement}) b (r), jsonb_each(r::jsonb)", parameters, False)
            if (actual, keys) != (expected, f"[({len(values)},)]"):
                print(f"{client.__name__}: request{list(values)} gives {keys} keys and {actual}, not {expected}")
    print(f"{calls} calls, {refused} refused")


main()
