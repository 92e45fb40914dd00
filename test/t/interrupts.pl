# A call that is cancelled, at whatever point, changes nothing and leaves the index right.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('interrupts', nodes => 4000);
my ($session, $other) = map { session($server) } 1 .. 2;
my $pid = run($session, 'SELECT pg_backend_pid()');
my $state = 'SELECT (SELECT count(*) FROM nodegroup.nodes), (SELECT count(*) FROM nodegroup.allocations)';

run($session, <<'SQL');
UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object(
    'a', ARRAY[id % 11, id % 13, id % 17, id % 19], 'b', ARRAY[id % 23, id % 29, id % 31, id % 37]);
SELECT count(*) FROM nodegroup.reserve(
    '{"nodes": 200, "hosts": "n[3501-4000]", "per_node": "cpus=1", "duration": "1 hour"}', 'broken');
ANALYZE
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
    [ 'building the index', 'REFRESH MATERIALIZED VIEW nodegroup._node_changes', 'SELECT nodegroup.pick(1)' ],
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
    [ 'schedule', $jobs, 'SELECT count(*) FROM nodegroup.schedule()' ],
    [ 'import_nodes', '', q{SELECT nodegroup.import_nodes('NodeName=m[1-1000] CPUs=4', 'slurm_conf')} ],
);

# The limit grows until the call gets through, so it strikes in each phase on the way.
for my $operation (@operations) {
    my ($name, $before, $sql) = @$operation;
    my $unchanged = run($other, $state);
    my @faults;
    my $timeouts = 0;
    for (my $limit = 1;; $limit *= 3) {
        run($other, $before);
        my $errors = error_of($session, "BEGIN; SET LOCAL statement_timeout = $limit; $sql");
        $errors .= error_of($session, 'COMMIT');
        last unless $errors;
        error_of($session, 'ROLLBACK');
        $timeouts++;
        push @faults, $errors unless $errors =~ /\AERROR: +canceling statement due to/;
        push @faults, 'it changed the tables' if run($other, $state) ne $unchanged;
        last if @faults;
    }
    is("@faults", '', "$name ends cleanly at each of $timeouts timeouts");
    is(run($other, 'SELECT plain.mismatch(false)'), '', '  and the answers stay right');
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
