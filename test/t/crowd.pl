# Bookers beside one another: none is refused, held up or deadlocked without need.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('crowd', nodes => 5000);
my ($first, $other, $watcher) = map { session($server) } 1 .. 3;

run($watcher, <<'SQL');
CREATE FUNCTION book(request jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT nodegroup.hostlist_agg(node) FROM nodegroup.reserve('{"duration": "1 hour"}' || request)
$$;
CREATE FUNCTION latest() RETURNS bigint LANGUAGE sql RETURN (SELECT max(id) FROM nodegroup.reservations);
SQL

sub free_all { run($watcher, 'DELETE FROM nodegroup.dags; DELETE FROM nodegroup.reservations') }

# The test would hang here if the second booker waited.
my %holders = (
    'one booking'   => q{SELECT book('{"nodes": 1000}')},
    'many bookings' => q{SELECT count(book('{}')) FROM generate_series(1, 1000)},
    'plain SQL'     => q{UPDATE nodegroup.nodes SET reason = 'audit' WHERE id <= 1000},
);
for my $name (sort keys %holders) {
    run($first, "BEGIN; $holders{$name}");
    is(run($other, q{SELECT book('{}')}), 'n1001', "a booker goes round 1,000 nodes that $name holds");
    run($first, 'ROLLBACK');
    free_all();
}

# Each try that meets a lock uses up a reservation's id.
my $ids = q{SELECT last_value FROM nodegroup.reservations_id_seq};
run($first, q{BEGIN; SELECT book('{"nodes": 3}')});
my $id = run($watcher, $ids);
is(run($other, "SELECT book('{}'); $ids"), "n4\n" . ($id + 1), 'it avoids announced nodes at its first try');
send_sql($other, q{SELECT book('{"hosts": "n[1-3]", "otherwise": [{"hosts": "n9"}]}')});
await_waiter($server);
my $before = run($first, 'SELECT clock_timestamp(); ROLLBACK');
is(run($other, ''), 'n1', 'but waits rather than take a fallback');
is(run($other, "SELECT lower(during) > '$before' FROM nodegroup.reservations WHERE id = latest()"),
    't', 'and then books no past time');
free_all();

run($first, q{BEGIN; SAVEPOINT s; SELECT book('{"hosts": "n1"}'); ROLLBACK TO s});
is(run($other, q{SELECT book('{"hosts": "n1"}')}), 'n1', 'an intent that was given up keeps nobody out');
run($first, 'COMMIT; SELECT pg_advisory_lock(1)');
send_sql($other, q{SELECT book('{"hosts": "n1"}') FROM pg_advisory_xact_lock(1)});
await_waiter($server);
run($first, 'SELECT nodegroup.release(latest()); SELECT pg_advisory_unlock(1)');
is(run($other, ''), 'n1', 'a node is free for a statement that began before its release');
free_all();

# The first booker stops within its turn. The second is granted the next one, but wakes to a cancellation.
my $hasty = run($other, 'SELECT pg_backend_pid()');
run($watcher, 'BEGIN; LOCK nodegroup.forced_terms');
send_sql($first, q{SELECT book('{}')});
await_waiter($server);
send_sql($other, q{SELECT book('{}')});
$server->poll_query_until('postgres', "SELECT wait_event = 'advisory' FROM pg_stat_activity WHERE pid = $hasty")
  or die 'the second booker does not wait';
kill 'STOP', $hasty;
run($watcher, 'COMMIT');
run($first, "SELECT pg_cancel_backend($hasty)");
kill 'CONT', $hasty;
like(error_of($other, ''), qr/due to user request/, 'a booker is cancelled as its turn comes');
is(run($first, q{SELECT book('{}')}), 'n2', 'and does not keep the turn');
free_all();

my ($status, $output) = run_scripts($server->connstr('postgres'), [ '-c16', '-t100' ], tight => <<'SQL')->();
SELECT reservation AS id FROM nodegroup.reserve('{"hosts": "n[1-16]", "duration": "1 hour"}') \gset
SELECT nodegroup.release(:id);
SQL
is($status, 0, '16 clients that each take one of 16 nodes are never refused') or diag $output;
free_all();

# The cycle takes n3, stops at a lock, and then wants n2. Meanwhile each of these wants both.
run($watcher, <<'SQL');
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
CREATE TRIGGER pause AFTER UPDATE ON nodegroup.jobs FOR EACH ROW EXECUTE FUNCTION pause();
SQL
my %rivals = (
    extend        => q{extend(latest(), now() + '2 hours')},
    maintenance   => q{maintenance('n[2-3]', '[2100-01-01,2100-01-02)')},
    set_available => q{set_available('n[2-3]', true)},
);
for my $name (sort keys %rivals) {
    run($watcher, <<'SQL');
SELECT book('{"nodes": 2, "hosts": "n[2-3]", "per_node": "cpus=1"}'), nodegroup.add_dag('d');
SELECT nodegroup.add_job('d', 'on ' || i, i, jsonb_build_object('hosts', 'n' || i, 'per_node', 'cpus=1', 'duration', '1 hour'))
FROM generate_series(2, 3) i;
SELECT pg_advisory_lock(1)
SQL
    send_sql($first, 'SELECT string_agg(outcome, $$,$$) FROM nodegroup.schedule()');
    await_waiter($server);
    send_sql($other, "SELECT FROM nodegroup.$rivals{$name}");
    $server->poll_query_until('postgres', 'SELECT count(*) = 2 FROM pg_locks WHERE NOT granted') or die "$name does not wait";
    run($watcher, 'SELECT pg_advisory_unlock(1)');
    is(run($first, '') . error_of($other, ''), 'started,started', "$name does not deadlock with a cycle");
    run($watcher, q{SELECT nodegroup.finish_job(dag, name) FROM nodegroup.jobs});
    free_all();
}

for my $order ([qw(n1 n2)], [qw(n2 n1)]) {
    my @renames = map { "UPDATE nodegroup.nodes SET name = 'was $_' WHERE name = '$_'" } @$order;
    run($first, qq{SELECT book('{"nodes": 2}'); BEGIN; $renames[0]});
    send_sql($other, 'SELECT nodegroup.release(latest())');
    await_waiter($server);
    is(error_of($first, "$renames[1]; COMMIT") . error_of($other, ''), '', "release beside the renaming of @$order");
    is(run($watcher, 'SELECT count(*) FROM nodegroup.reservation_status'), 0, '  gives back both nodes');
    run($watcher, q{UPDATE nodegroup.nodes SET name = substr(name, 5) WHERE name LIKE 'was %'});
}

# Every node has a calendar, against which a viewer tests each hour of a year.
my $series = q{'{"nodes": 50, "per_node": "cpus=1", "start": "2100-01-01", "until": "2101-01-01", "every": "1 hour",
                 "duration": "1 minute", "filter": "cpus + cpus * 2 > 0", "rank": "cpus"}'};
run($watcher, 'SELECT plain.add_nodes(5001, 20000)');
run($watcher, q{SELECT book('{"nodes": 20000, "per_node": "cpus=1", "start": "2099-01-01", "duration": "7000 days"}')});
my $pid = run($first, 'SELECT pg_backend_pid()');
for my $call (qw(groups explain)) {
    send_sql($first, "SELECT count(*) FROM nodegroup.$call($series)");
    $server->poll_query_until('postgres', "SELECT EXISTS (SELECT FROM pg_locks WHERE pid = $pid AND locktype = 'advisory')")
      or die 'the search does not start';
    run($other, q{SELECT book('{}')}) for 1 .. 3;
    run($other, "SELECT pg_cancel_backend($pid)");
    like(error_of($first, ''), qr/due to user request/, "bookings go through during a long call of $call");
}

# Bookers would have to wait while a heap is made, and a request can multiply its size at will.
run($watcher, q{UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object('a', list, 'b', list)
                FROM (SELECT jsonb_agg(i) FROM generate_series(1, 20) i) l (list) WHERE id <= 500});
is(run($first, q{SELECT count(*) FROM generate_series(1, 5) i, nodegroup.groups(i, '{a}');
                 SELECT count(*) FROM generate_series(1, 5) i, nodegroup.groups(i, '{a,b}')}),
    "100\n2000", 'two arrays multiply the groups');
is(run($first, q{SELECT properties FROM nodegroup.bucket_heaps WHERE 'a' = ANY (properties)}), '{a}', 'and get no heap together');

# A reader that has given way starts again, and its answer is the same.
my $shorter = "SELECT md5(string_agg(e::text, '')) FROM nodegroup.explain(" . ($series =~ s/2101-01-01/2100-01-08/r) . ') e';
my $undisturbed = run($first, $shorter);
my $writer = run_scripts($server->connstr('postgres'), ['-t400'], write => "SELECT plain.move('n1', 'r0');\nSELECT nodegroup.pick(1);\n");
is(run($first, $shorter), $undisturbed, 'an explanation is the same beside a writer');
is(($writer->())[0], 0, 'who meets no error');
is(run($watcher, 'SELECT count(*) FROM nodegroup.verify_index()'), 0, 'the index is right');

done_testing();
