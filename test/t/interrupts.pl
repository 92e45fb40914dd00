# A call that is cancelled, at whatever point, changes nothing and leaves the index right.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('interrupts', nodes => 4000);
my ($session, $other) = map { session($server) } 1 .. 2;
my $pid = run($session, 'SELECT pg_backend_pid()');
my $state = 'SELECT ' . join ', ', map { "(SELECT count(*) FROM nodegroup.$_)" }
  qw(nodes allocations jobs dependencies attachments);

run($session, <<'SQL');
SELECT count(*) FROM nodegroup.reserve(
    '{"nodes": 200, "hosts": "n[3501-4000]", "per_node": "cpus=1", "duration": "1 hour"}', 'broken');
CREATE TABLE hosts AS SELECT 'h' || i AS name, 4 AS cpus FROM generate_series(1, 300) i;
CREATE VIEW listed_hosts AS TABLE hosts;
CREATE FUNCTION numbered(pattern text, count int) RETURNS text
RETURN (SELECT string_agg(format(pattern, i), '') FROM generate_series(1, count) i);
CREATE TABLE inputs AS SELECT
    numbered(E'JOB a%s a.sub\nJOB b%1$s a.sub\n', 100) ||
        'PARENT ' || numbered('a%s ', 30) || 'CHILD ' || numbered('b%s ', 30) AS dag,
    '#SBATCH --exclude=' || numbered('n%s,', 3900) || 'n1' AS script,
    '<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><Resources><CandidateHosts>' ||
        numbered('<HostName>n%s</HostName>', 1000) || '</CandidateHosts></Resources></JobDescription>' AS jsdl,
    '<Data>' || numbered('<Node><name>x%s</name><np>4</np>' || repeat(' ', 200) || '</Node>', 600) || '</Data>' AS xml,
    '{"nodes": {' || numbered('"x%s": {"pcpus": 4},', 600) || '"y": {}}}' AS json,
    nodegroup.periodic(nodegroup.timeline('[2030-01-01, 2030-01-01 00:00:01)', 'cpus=1'),
                       '2030-01-01', '2 seconds') AS pulse;

-- Only an interrupt ends it, however fast the machine is.
CREATE FUNCTION repeat_for_ever(command text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOOP
        BEGIN
            EXECUTE command;
            RAISE SQLSTATE 'UNDO0';
        EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
        END;
    END LOOP;
END $$;
ANALYZE
SQL

my $arrays = <<'SQL';
UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object(
    'a', ARRAY[id % 11, id % 13, id % 17, id % 19], 'b', ARRAY[id % 23, id % 29, id % 31, id % 37])
WHERE NOT properties ? 'a'
SQL
my $churn = 'UPDATE nodegroup.nodes SET available = NOT available WHERE id <= 900';
my $series = '"nodes": 10, "per_node": "cpus=1", "duration": "1 hour", "every": "1 day"';
my $jobs = <<'SQL';
INSERT INTO nodegroup.dags VALUES ('dag') ON CONFLICT DO NOTHING;
INSERT INTO nodegroup.jobs (dag, name, request)
SELECT 'dag', 'job' || i, '{"nodes": 4, "duration": "1 hour"}' FROM generate_series(1, 50) i
ON CONFLICT DO NOTHING
SQL

# Each has what must come before it, in another session.
my @operations = (
    [ 'topology', '', 'SELECT count(*) FROM nodegroup.topology()' ],
    [ 'building the index', "$arrays; REFRESH MATERIALIZED VIEW nodegroup._node_changes", 'SELECT nodegroup.pick(1)' ],
    [ 'making a heap', '', q{SELECT count(*) FROM nodegroup.groups(1, '{a,b}')} ],
    [ 'catching up', "SELECT nodegroup.pick(1); $churn", 'SELECT nodegroup.pick(1)' ],
    [ 'a private index', '', "WITH churn AS ($churn) SELECT; SELECT nodegroup.pick(1)" ],
    [ 'verify_index', '', 'SELECT nodegroup.verify_index()' ],
    [ 'reserve', '', qq{SELECT count(*) FROM nodegroup.reserve('{$series}'::jsonb
                        || jsonb_build_object('until', now() + '200 days'))} ],
    [ 'extend', '', q{SELECT nodegroup.extend(max(id), now() + '400 days') FROM nodegroup.reservations} ],
    [ 'release', '', 'SELECT nodegroup.release(max(id)) FROM nodegroup.reservations' ],
    [ 'maintenance', '', q{SELECT nodegroup.maintenance('n[1-2000]', '[2100-01-01,)')} ],
    [ 'repair', 'UPDATE nodegroup.nodes SET available = false WHERE available AND id BETWEEN 3501 AND 3540',
        q{SELECT count(*) FROM nodegroup.reservations r, nodegroup.repair(r.id) WHERE r.name = 'broken'} ],
    [ 'explain', '', q{SELECT count(*) FROM nodegroup.explain('{"nodes": 3000, "same": ["a", "b"]}')} ],
    [ 'report', '', 'SELECT length(nodegroup.report())' ],
    [ 'capacity', '', 'SELECT nodegroup.capacity() IS NULL' ],
    [ 'openings', '', q{SELECT nodegroup.openings('{"nodes": 2, "max_per": {"a": 1}, "duration": "1 hour"}', NULL) IS NULL} ],
    [ 'calendar', '', 'SELECT count(*) FROM nodegroup.calendar(NULL)' ],
    [ 'usage', '', q{SELECT count(*) FROM nodegroup.usage('[2000-01-01, 2101-01-01)')} ],
    [ 'schedule', $jobs, 'SELECT count(*) FROM nodegroup.schedule()' ],
    [ 'import_nodes', '', q{SELECT nodegroup.import_nodes('NodeName=m[1-1000] CPUs=4', 'slurm_conf')} ],
    [ 'attach', '', q{SELECT nodegroup.attach('listed_hosts', '{"name": "name", "capacity": {"cpus": "cpus"}}')} ],
    [ 'refresh', q{UPDATE hosts SET name = name || 'x' WHERE name < 'h2'}, q{SELECT nodegroup.refresh('listed_hosts')} ],
    [ 'import_dag', '', q{SELECT nodegroup.import_dag('imported', dag) FROM inputs} ],
    [ 'job_priorities', '', q{SELECT count(*) FROM nodegroup.job_priorities('imported')} ],
    [ 'translating a script', '', 'SELECT nodegroup.translate_job(script) IS NULL FROM inputs' ],
    [ 'translating JSDL', '', 'SELECT nodegroup.translate_job(jsdl) IS NULL FROM inputs' ],
    [ 'reading XML', '', 'SELECT count(*) FROM inputs, nodegroup.read_nodes(xml)' ],
    [ 'reading JSON', '', 'SELECT count(*) FROM inputs, nodegroup.read_nodes(json)' ],
    [ 'reading a topology', '', q{SELECT count(*) FROM nodegroup.read_nodes('SwitchName=s Nodes=x[1-5000]')} ],
    [ 'timelines', '', q{SELECT nodegroup.is_empty(nodegroup.timeline_add(t, t)::text::nodegroup.timeline)
                         FROM inputs, nodegroup.slice(pulse, '[2030-01-01, 2030-01-01 03:00)') t} ],
    [ 'hostlists', '', q{SELECT nodegroup.hostlist_agg(h) FROM nodegroup.hostlist('n[1-200]r[1-100]') h} ],
    [ 'pick_agg', '', 'SELECT nodegroup.pick_agg(i::text, i % 100, 5, i % 7) FROM generate_series(1, 20000) i' ],
    [ 'rank_nodes', '', q{SELECT count(*) FROM nodegroup.rank_nodes('1' || repeat(' + pow(cpus, load_avg)', 200))} ],
);

my $timeout = qr/\AERROR: +canceling statement due to/;

for my $operation (@operations) {
    my ($name, $before, $sql) = @$operation;
    run($other, $before);
    my $unchanged = run($other, $state);
    my @faults;

    # Returns the error, if there is one.
    my $attempt = sub {
        my ($limit, $command) = @_;
        run($other, $before);
        my $errors = error_of($session, "BEGIN; SET LOCAL statement_timeout = $limit; $command");
        $errors .= error_of($session, 'COMMIT');
        return '' unless $errors;
        error_of($session, 'ROLLBACK');
        push @faults, $errors unless $errors =~ $timeout;
        push @faults, 'it changed the tables' if run($other, $state) ne $unchanged;
        return $errors;
    };

    # The error's context tells a timeout in the call from one in the loop round it.
    my $was_cancelled;
    for (my $limit = 2; !$was_cancelled && !@faults; $limit *= 2) {
        $was_cancelled =
          $attempt->($limit, "SELECT repeat_for_ever(\$sql\$$sql\$sql\$)") =~ /$timeout.*SQL statement "/s;
    }
    ok($was_cancelled, "$name can be cancelled");

    # The limit grows until the call gets through, so it strikes in each phase on the way.
    my $limit = 1;
    $limit *= 3 while !@faults && $attempt->($limit, $sql);
    is("@faults", '', '  ends cleanly at each timeout');
    is(run($session, 'SELECT plain.mismatch(false)'), '', '  and the answers stay right');
}
agrees($session, 'the whole index is right');

# Without interrupts each of these would outlast the test.
my %endless = (
    'a wait for a node' => q{SELECT nodegroup.reserve('{"hosts": "n3000", "duration": "1 hour"}')},
    'a wait of plain SQL' => q{INSERT INTO nodegroup.allocations (reservation, node, during)
                               SELECT max(id), 'n3000', '[2099-01-01,2099-01-02)' FROM nodegroup.reservations},
);
run($other, q{BEGIN; SELECT nodegroup.reserve('{"hosts": "n3000", "duration": "1 hour"}')});
for my $name (sort keys %endless) {
    send_sql($session, $endless{$name});
    await_waiter($server);
    run($other, "SELECT pg_cancel_backend($pid)");
    like(error_of($session, ''), qr/\AERROR: +canceling statement due to user request/, "$name can be cancelled");
}
like(error_of($session, "SET lock_timeout = 10; $endless{'a wait for a node'}"), qr/lock timeout/,
    'and obeys lock_timeout');
run($other, 'ROLLBACK');

done_testing();
