CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never

SELECT import_dag('p', $$
PARENT A CHILD B
parent C child subD subE
JOB A a.sub
JOB B b.sub
JOB C c.sub
SUBDAG EXTERNAL subD d.dag
SUBDAG EXTERNAL subE e.dag DIR lower
PRIORITY A 60
PRIORITY C 5
PRIORITY subD 100
PRIORITY subE -20
$$, jsonb_build_object('d.dag', E'JOB D x\nJOB E x\nPRIORITY D 10',
                       'lower/e.dag', E'JOB F x\r\nPRIORITY F 30\r\n'), 7);
SELECT scheme, string_agg(job || '=' || effective, ' ' ORDER BY job COLLATE "C") AS effective
FROM unnest('{explicit_plus_dag,max,max_plus_dag,sum}'::text[]) AS scheme, job_priorities('p', scheme)
GROUP BY scheme ORDER BY scheme;

SELECT import_dag('kinds', $$
JOB "first job" x DONE
SPLICE s pair.dag
SERVICE monitor x
FINAL tidy x
JOB last x NOOP
PARENT "first job" CHILD s
WEAK PARENT s CHILD last
$$, jsonb_build_object('./pair.dag', E'JOB a x\nJOB b x\nPARENT a CHILD b'));
SELECT name, state, kind, request FROM jobs WHERE dag = 'kinds' ORDER BY id;
SELECT parent, child, weak FROM dependencies WHERE dag = 'kinds' ORDER BY parent;

-- Submit descriptions become requests.
SELECT import_dag('requests', $$
JOB inline {
    request_cpus = 2
    request_memory = 512
}
JOB named gpu
JOB filed big.sub DIR run
JOB skipped big.sub DIR run NOOP
JOB absent other.sub
SUBMIT-DESCRIPTION gpu @=end
    request_gpus = 1
@end
$$, jsonb_build_object('run/big.sub', E'executable = big\nrequest_cpus = 16\nqueue'));
SELECT name, request FROM jobs WHERE dag = 'requests' ORDER BY id;

-- VARS set macros and commands. The description's own lines win, unless the variable is appended.
SELECT import_dag('vars', $$
JOB plain v.sub
JOB other v.sub
JOB large v.sub
JOB beaten v.sub
JOB appended v.sub
JOB again v.sub
JOB 6 named.sub
JOB 7 named.sub
FINAL last v.sub
VARS ALL_NODES input="$(JOB).in" size = "2"
VARS other input="it's \"quoted\""
VARS large size="8" GPU="yes" +RequestDisk="1024"
VARS beaten request_cpus="9"
VARS appended APPEND request_cpus="9"
VARS again APPEND request_cpus="9"
VARS again request_cpus="5"
$$, jsonb_build_object('named.sub', 'request_cpus = $(JOB) + $(RETRY)', 'v.sub', $$
arguments = $(input)
request_cpus = 1
request_memory = 1024 * $(size:1)
if defined gpu
  request_gpus = 1
endif
queue$$));
SELECT name, (request -> 'per_node')::resources FROM jobs WHERE dag = 'vars' ORDER BY id;
SELECT import_dag('config', E'CONFIG c\nJOB a f\nVARS a request_cpus="3"\nJOB b f\nVARS b PREPEND request_cpus="3"',
                  '{"c": "DAGMAN_DEFAULT_APPEND_VARS = True", "f": "request_cpus = 1"}');
SELECT name, request FROM jobs WHERE dag = 'config' ORDER BY id;

-- Labels hold what a launcher needs. What only a run can fill stays as it is written.
SELECT import_dag('labels', $$
JOB plain run.sub DIR work
JOB beaten run.sub DIR work
JOB appended run.sub DIR work
JOB with choice.sub
JOB without choice.sub
JOB nothing run.sub DIR work NOOP
VARS plain Input="$(JOB).in" arguments="-v"
VARS beaten program="other"
VARS appended APPEND program="other" arguments="$(arguments) last"
VARS with fast="1"
$$, jsonb_build_object('work/run.sub', $$
program = solve
executable = bin/$(program)
arguments = $(arguments) $(input:none) $(Process) $(RETRY) $ENV(HOME)
output = $(JOB).out
queue$$, 'choice.sub', E'if defined fast\nexecutable = hare\nelse\nexecutable = tortoise\nendif\narguments = $$(fast)\nqueue'));
SELECT name, labels FROM jobs WHERE dag = 'labels' ORDER BY id;
SELECT import_dag('bad', 'JOB a f', jsonb_build_object('f', E'a = $(b)\nb = $(a)\narguments = $(a)'));

-- The last RETRY or CATEGORY wins. A category is its splice's unless it begins with a +, and an outer MAXJOBS wins.
SELECT import_dag('throttled', $$
JOB a f
JOB b f
FINAL z f
SPLICE s inner
SUBDAG EXTERNAL u inner
RETRY a 9
RETRY ALL_NODES 2
RETRY b 5 UNLESS-EXIT 42
CATEGORY ALL_NODES db
CATEGORY b +net
MAXJOBS db 3
MAXJOBS +net 4
$$, jsonb_build_object('f', '', 'inner', E'JOB x f\nJOB y f\nCATEGORY x db\nCATEGORY y +net\nMAXJOBS db 1\nMAXJOBS +net 2'));
SELECT name, max_attempts, category, labels FROM jobs WHERE dag = 'throttled' ORDER BY id;
SELECT throttles FROM dags WHERE name = 'throttled';
SELECT import_dag('bad', E'JOB a f\nRETRY a -1');
SELECT import_dag('bad', E'JOB a f\nRETRY a 1 UNLESS 2');
SELECT import_dag('bad', E'JOB a f\nRETRY a 1 UNLESS-EXIT never');
SELECT import_dag('bad', E'JOB a f\nCATEGORY b db');
SELECT import_dag('bad', E'JOB a f\nMAXJOBS db many');

-- A job has room for all its processes, and its description's priority unless the DAG gives one.
SELECT import_dag('queues', $$
JOB ten ten
JOB listed listed
JOB unlike unlike
JOB none none
JOB local local
VARS ten n="10"
PRIORITY listed 3
$$, jsonb_build_object('ten', E'priority = 50\nqueue $(n)', 'listed', E'priority = 50\nqueue 2 x in (a, b c)\nqueue x,y from (\n1 2\n3 4\n)',
                       'unlike', E'queue 2\nrequest_cpus = 4\nqueue', 'none', 'queue 0', 'local', E'universe = local\nqueue'));
SELECT name, priority, request FROM jobs WHERE dag = 'queues' ORDER BY id;
SELECT import_dag('bad', 'JOB a f', '{"f": "queue x matching *.in"}');
SELECT import_dag('bad', 'JOB a f', '{"f": "request_gpus = $(gpus)"}');
DELETE FROM dags WHERE name <> 'p';

-- Nothing starts before the provisioner runs, and nobody waits for its end.
SELECT register_node('n1', capacity => 'cpus=8');
UPDATE jobs SET state = 'succeeded';
SELECT import_dag('cloud', E'JOB a f\nPROVISIONER p f', '{"f": "queue"}');
SELECT job, outcome FROM schedule();
SELECT job, outcome FROM schedule();

-- A file that is refused leaves nothing behind.
SELECT import_dag('bad', E'JOB a x\nJOB b x\nPARENT a CHILD b\nPARENT b CHILD a');
SELECT import_dag('bad', E'JOB a x\nINCLUDE more', '{"more": "\n\nPARNET a CHILD a"}');
SELECT import_dag('bad', 'SUBDAG EXTERNAL s s.dag');
SELECT import_dag('bad', 'SUBDAG EXTERNAL s s.dag', '{"s.dag": "SUBDAG EXTERNAL t s.dag"}');
SELECT import_dag('bad', 'JOB a x', '[]');
SELECT import_dag('bad', 'JOB a x', '{"x": 1}');
SELECT import_dag('bad', NULL);
DO $$
DECLARE
    context text;
BEGIN
    PERFORM import_dag('bad', 'JOB a a.sub', '{"a.sub": "request_cpus = many"}');
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RAISE NOTICE '%', substring(context FROM 'submit file[^\n]*');
END $$;
SELECT import_dag('p', 'JOB a x');
\set VERBOSITY sqlstate
SELECT import_dag('bad', 'INCLUDE 0', jsonb_object_agg(n, repeat(format(E'INCLUDE %s\n', n + 1), 2))
                                      || '{"50": ""}')
FROM generate_series(0, 49) AS n;
\set VERBOSITY default
SELECT name FROM dags ORDER BY name;

DROP EXTENSION nodegroup;
