"""Calls every public function as each client would, and compares that with a call in plain SQL.

It prints a line for each fault, then the counts. The functions come from the catalog, and the
arguments from the samples below, by their names or else by their types. PostgREST itself is not
run: this makes the statements that it makes, and applies its rule for overloads.
"""

import json
import re
import sys
from collections import namedtuple
from datetime import datetime, timedelta, timezone
from itertools import combinations

import psycopg
import psycopg2.extras
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

Argument = namedtuple("Argument", "name type value")

FLEET = """
    SET LOCAL search_path = public, nodegroup;
    SELECT register_node('n' || i, jsonb_build_object('rack', 'r' || i / 7), 'cpus=8,gpus=2')
    FROM generate_series(1, 9) i;
    SELECT reserve('{"nodes": 2, "start": "2130-01-01 09:00Z", "duration": "4 hours"}');
    SELECT add_dag('d'), add_job('d', 'j');
    SELECT schedule();
    CREATE TABLE machines AS SELECT 'm1' AS name;
    SELECT attach('machines');
    CREATE ROLE visitor;
"""
STATE = " UNION ALL ".join(
    f"SELECT t::text FROM nodegroup.{table} t"
    for table in ("nodes", "metrics", "reservations", "allocations", "jobs")
) + " ORDER BY 1"
RESTART_IDS = """
    SELECT setval(oid, 1000) FROM pg_class
    WHERE relkind = 'S' AND relnamespace = 'nodegroup'::regnamespace
"""
FUNCTIONS = """
    SELECT proname AS name, coalesce(proargnames[1:pronargs], '{}') AS names,
           ARRAY(SELECT unnest(proargtypes)::regtype::text) AS types,
           pronargs - pronargdefaults AS required, provolatile = 'v' AS writes
    FROM pg_proc
    WHERE pronamespace = 'nodegroup'::regnamespace AND prokind = 'f' AND proname !~ '^_'
    ORDER BY oid
"""


class Hosts(list):
    """A list that goes where SQL has a hostlist."""


START = datetime(2130, 1, 1, 10, tzinfo=timezone.utc)
HOUR = timedelta(hours=1)
REQUEST = {"nodes": 2, "same": ["rack"], "start": "2130-01-01 10:00Z", "duration": "1 hour"}
TIMELINE = "[2130-01-01,2130-01-02) cpus=8"

# A key is a function and an argument's name, a name and a type, a name, or a type.
SAMPLES = {
    "text": "cpus", "integer": 2, "bigint": 1, "numeric": 2, "boolean": False, "jsonb": {},
    "text[]": ["rack"], "interval": HOUR, "timestamp with time zone": START,
    "tstzrange": Range(START, START + 2 * HOUR), "regclass": "machines",
    "nodegroup.resources": {"cpus": 4, "memory": "2GiB"}, "nodegroup.timeline": TIMELINE,
    "nodegroup.periodic_timeline": "repeat [2130-01-01,2130-01-08): " + TIMELINE,

    "request": REQUEST, "request_text": json.dumps(REQUEST), "patch": {"nodes": 3},
    "nodes text": Hosts(["n1", "n2"]), "hosts": Hosts(["n[1-2]", "n3"]), "names": ["n1", "n2"],
    "name": "n1", "owner": "visitor", "role": "visitor", "level": "viewer", "term": "gpus",
    "dag": "d", "job": "j", "parents": ["j"], "scheme": "explicit_plus_dag", "subdag": None,
    "filter": "cpus > 1", "measure": "total", "operator": "add", "group_by": "rack",
    "group_key": {"rack": "r0"}, "mapping": {"name": "name"}, "properties jsonb": {"rack": "r9"},
    "metrics": {"load_avg": 2}, "reports": {"n1": {"load_avg": 2}},
    "devices": [{"name": "a"}, {"name": "b"}],
    "body": "NodeName=x1 CPUs=2", "format": "slurm_conf", "dialect": "slurm",

    "translate_job body": "#SBATCH -N 2", "import_dag body": "JOB a a.sub NOOP",
    "unregister_node name": "n9", "add_job name": "k", "remove_interval amount": {"cpus": 1},
}

# request() takes most arguments in several types. Here are two calls, with their times as JSON.
BUILT = [
    ({"nodes": 2, "same": ["rack"], "hosts": ["n1", "n[2-5]"], "match": {"rack": "r0"},
      "per_node": {"cpus": 2}, "filter": ["cpus > 1", "rack <> 'a, b'"], "exclusive": True,
      "start": START, "duration": 26 * HOUR, "otherwise": [{"same": None}], "labels": {"id": 7}},
     {"start": "2130-01-01 10:00Z", "duration": "26 hours"}),
    ({"nodes": "[2,4]", "hosts": "n[1-3]", "total": "cpus=9", "filter": "cpus > 1",
      "exclusive": ["rack"], "start": "earliest", "duration": "2 hours", "days": ["mon"],
      "not_before": START, "deadline": START + 900 * HOUR, "every": 24 * HOUR,
      "until": START + 200 * HOUR, "max_wait": 10**6 * HOUR},
     {"not_before": "2130-01-01 10:00Z", "deadline": "2130-02-07 22:00Z", "every": "1 day",
      "until": "2130-01-09 18:00Z", "max_wait": "1000000 hours"}),
]


def sample(function, name, sql_type):
    keys = (f"{function} {name}", f"{name} {sql_type}", name, sql_type)
    return Argument(name, sql_type, next(SAMPLES[key] for key in keys if key in SAMPLES))


def as_json(value):
    if isinstance(value, Range):
        return f"[{value.lower.isoformat()},{value.upper.isoformat()})"
    return value.isoformat() if isinstance(value, datetime) else f"PT{value.total_seconds():.0f}S"


def is_document(value):
    return isinstance(value[0] if isinstance(value, list) else value, dict)


def as_text(value):
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and not is_document(value):
        return "{" + ",".join(map(json.dumps, value)) + "}"
    return json.dumps(value, default=as_json).strip('"')


def for_psycopg(value):
    if is_document(value):
        return Jsonb(value)
    return list(value) if isinstance(value, Hosts) else value


def for_psycopg2(value):
    if isinstance(value, Range):
        return psycopg2.extras.DateTimeTZRange(value.lower, value.upper)
    if is_document(value):
        return psycopg2.extras.Json(value)
    return list(value) if isinstance(value, Hosts) else value


def select(function, places):
    return f"SELECT call::text FROM nodegroup.{function}({', '.join(places)}) AS call"


def by_name(function, arguments):
    return select(function, [f'"{a.name}" => %s' for a in arguments])


def by_position(function, arguments, mark):
    """An argument still gets its name where the manual says that it needs one."""
    places, is_named = [], function == "request"
    for a in arguments:
        is_named |= a.name in ("p", "files")
        place = "%s" if a.type.endswith("timeline") else mark
        places.append(f'"{a.name}" => {place}' if is_named else place)
    return select(function, places)


# Each client makes a statement and its parameters.
def plain_sql(function, arguments):
    def literal(a):
        if isinstance(a.value, Hosts):
            return ",".join(a.value)
        if a.type == "nodegroup.resources":
            return ",".join(f"{term}={amount}" for term, amount in a.value.items())
        return as_text(a.value)

    return select(function, [f"%s::{a.type}" for a in arguments]), list(map(literal, arguments))


def psycopg_by_name(function, arguments):
    return by_name(function, arguments), [for_psycopg(a.value) for a in arguments]


def psycopg_by_position(function, arguments):
    return by_position(function, arguments, "%s"), [for_psycopg(a.value) for a in arguments]


def psycopg_binary(function, arguments):
    """Strings are then typed as text, and lists as arrays."""
    return by_position(function, arguments, "%b"), [for_psycopg(a.value) for a in arguments]


def psycopg_untyped(function, arguments):
    return by_name(function, arguments), [as_text(a.value) for a in arguments]


def psycopg_2(function, arguments):
    return by_position(function, arguments, "%s"), [for_psycopg2(a.value) for a in arguments]


def postgrest_post(function, arguments):
    """PostgREST reads the body as a record with the types of the function's arguments."""
    call = select(function, [f'"{a.name}" := body."{a.name}"' for a in arguments])
    if not arguments:
        return call, []
    columns = ", ".join(f'"{a.name}" {a.type}' for a in arguments)
    body = json.dumps({a.name: a.value for a in arguments}, default=as_json)
    return call.replace("FROM", f"FROM json_to_record(%s) AS body ({columns}),"), [body]


def postgrest_get(function, arguments):
    places = [f'"{a.name}" := %s::{a.type}' for a in arguments]
    return select(function, places), [as_text(a.value) for a in arguments]


CLIENTS = [psycopg_by_name, psycopg_by_position, psycopg_binary, psycopg_untyped, psycopg_2,
           postgrest_post, postgrest_get]
connection = psycopg.connect(prepare_threshold=None)
connection_2 = psycopg2.connect("")


def outcome(client, statement, parameters, writes=False):
    """The rows and the state afterwards, or the error. The present time is blanked out."""
    db = connection_2 if client is psycopg_2 else connection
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


def check_overloads(functions):
    """PostgREST finds those that have all the keys given and need no others. Two are an error."""
    for a, b in combinations(functions, 2):
        keys = set(a.names[: a.required] + b.names[: b.required])
        if a.name == b.name and keys <= set(a.names) & set(b.names):
            print(f"PostgREST cannot choose between {a.name}{a.names} and {b.name}{b.names}")


def check_call(function, count):
    """Passes so many arguments. Returns whether the function refuses their values."""
    name, label = function.name, f"{function.name}{function.names[:count]}"
    arguments = [sample(name, *pair) for pair in zip(function.names[:count], function.types)]
    expected = outcome(plain_sql, *plain_sql(name, arguments), function.writes)
    if expected.startswith("ERROR"):
        is_fault = expected.startswith(("ERROR 42", "ERROR 25", "ERROR XX"))
        print(label, expected, file=sys.stdout if is_fault else sys.stderr)

    # The page of report() is drawn from the present time, so only its head is compared.
    length = 200 if name == "report" else None
    for client in CLIENTS:
        actual = outcome(client, *client(name, arguments), function.writes)
        if actual[:length] != expected[:length]:
            print(f"{client.__name__}: {label} gives {actual[:300]}, not {expected[:300]}")
    return expected.startswith("ERROR")


def check_builder(function, values, times):
    """What request() builds must have each key, and mean the same as the document."""
    types = dict(zip(function.names, function.types))
    arguments = [Argument(name, types[name], value) for name, value in values.items()]
    meaning = """SELECT ARRAY(SELECT jsonb_object_keys(r::jsonb)), e::text
                 FROM ({}) AS built (r), nodegroup.explain(r::jsonb) AS e"""
    expected = outcome(plain_sql, meaning.format("SELECT %s"), [json.dumps(values | times)])
    if not re.search(r"verdict,\d*,fits", expected):
        print(f"the request does not fit: {expected}")
    for client in CLIENTS:
        statement, parameters = client("request", arguments)
        actual = outcome(client, meaning.format(statement), parameters)
        if actual != expected:
            print(f"{client.__name__}: request gives {actual}, not {expected}")


def main():
    connection.execute(FLEET)
    connection.commit()
    functions = connection.cursor(row_factory=namedtuple_row).execute(FUNCTIONS).fetchall()
    connection.commit()

    check_overloads(functions)
    refusals = []
    for function in functions:
        if function.name == "request":
            for values, times in BUILT:
                check_builder(function, values, times)
        else:
            refusals += [check_call(function, n) for n in {function.required, len(function.names)}]
    print(f"{len(refusals)} calls, {sum(refusals)} refused")


main()
