# All writing functions at once, one call to a transaction, with a backend killed now and then.
# SOAK_CALLS sets how many calls are made at least.
use strict;
use warnings;
use Fleet;
use List::Util qw(min);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $wanted = $ENV{SOAK_CALLS} // 4000;
my $clients = 12;
my $server = fleet_server('soak', nodes => 48, conf => [ 'restart_after_crash = on', 'autovacuum = on' ]);

$server->safe_psql('postgres', <<"SQL");
SET search_path = nodegroup, public;
CREATE FUNCTION public.hour(n int) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz '2100-01-01 00:00Z' + n * interval '1 hour';
CREATE FUNCTION public.hosts(k int, n int) RETURNS text LANGUAGE sql RETURN format('n[%s-%s]', k, least(k + n, 48));

-- Each client takes at most one of these spare nodes for the present, so one is always free for it.
SELECT register_node('spare' || i, jsonb_build_object('rack', 'spare' || i), 'cpus=4') FROM generate_series(1, $clients) i;

SELECT register_node('n' || i, capacity => 'gpus=2') FROM generate_series(1, 8) i;
SELECT set_devices('gpus');
INSERT INTO limits (name, account, at_once) VALUES ('team1', 'team1', '{"nodes": 5}');
INSERT INTO pools (name, capacity) VALUES ('licences', 'matlab=3');

CREATE FUNCTION public.some_reservation(n int) RETURNS SETOF bigint LANGUAGE sql AS \$\$
    SELECT id FROM nodegroup.reservations WHERE upper(during) > statement_timestamp() AND owner <> 'spare'
    ORDER BY id OFFSET n LIMIT 1
\$\$;

CREATE FUNCTION public.some_node(id bigint) RETURNS SETOF text LANGUAGE sql AS \$\$
    SELECT node FROM nodegroup.allocations WHERE reservation = id ORDER BY node LIMIT 1
\$\$;

-- These errors are answers: no room, a reservation that has ended meanwhile, or a job that has.
CREATE PROCEDURE public.attempt(command text) LANGUAGE plpgsql SET search_path = nodegroup, public AS \$\$
BEGIN
    EXECUTE command;
EXCEPTION WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' OR SQLSTATE 'NG004' OR object_not_in_prerequisite_state OR invalid_parameter_value THEN
END \$\$;

CREATE VIEW public.faults AS
    SELECT 'overbooked: ' || node AS fault FROM plain.overbooked
    UNION ALL
    SELECT 'in a held rack: ' || b.node
    FROM allocations a JOIN plain.nodes x ON x.id = a.node_id JOIN plain.nodes y USING (rack)
    JOIN allocations b ON b.node_id = y.id AND b.during && a.during AND b.reservation <> a.reservation
    WHERE a.exclusive_groups IS NOT NULL AND NOT b.maintenance
    UNION ALL
    SELECT 'overbooked device: ' || a.node
    FROM allocations a, jsonb_object_keys(a.devices -> 'gpus') device
    WHERE 1 < (SELECT sum((b.devices -> 'gpus' -> device)::numeric) FROM allocations b WHERE b.node_id = a.node_id AND b.during @> lower(a.during))
    UNION ALL
    SELECT 'past the limit or the pool at ' || hour(h)
    FROM generate_series(0, 200) h JOIN allocations a ON a.during @> hour(h) JOIN reservations r ON r.id = a.reservation GROUP BY h
    HAVING count(DISTINCT a.node_id) FILTER (WHERE r.owner = 'team1') > 5 OR count(DISTINCT r.id) FILTER (WHERE r.pooled IS NOT NULL) > 3
    UNION ALL
    SELECT verify_index();
SELECT add_dag('d');
SQL

sub attempt { "CALL attempt(\$\$SELECT $_[0]\$\$);\n" }

sub request {
    my ($keys, $rules) = @_;
    return "jsonb_build_object('nodes', :n, 'hosts', 'n[1-48]', 'duration', '2 hours', $keys) || '{" . ($rules // '') . "}'";
}

my $window = 'tstzrange(hour(:h), hour(:h + 1))';
my %scripts = (
    'whole@4'    => attempt('reserve(' . request(q{'start', hour(:h)}, '"same": ["site"]') . ')'),
    'share@4'    => attempt('try_reserve(' . request(q{'per_node', 'cpus=:n'}, '"rank": "load_avg"') . ')'),
    'rack@1'     => attempt('reserve(' . request(q{'start', hour(:h)}, '"nodes": 1, "exclusive": ["rack"]') . ')'),
    'gpu@2'      => attempt('reserve(' . request(q{'start', hour(:h)}, '"nodes": 1, "per_node": "gpus=0.6"') . ')'),
    'limited@2'  => attempt('reserve(' . request(q{'start', hour(:h)}, '"per_node": "cpus=1"') . q{, owner => 'team1')}),
    'licence@2'  => attempt('reserve(' . request(q{'start', hour(:h)}, '"per_node": "cpus=1", "pooled": "matlab=1"') . ')'),
    'borrow@2'   => attempt('reserve(' . request(q{'start', hour(:h), 'preemptible', true}) . ')'),
    'preempt@1'  => attempt('reserve(' . request(q{'start', hour(:h), 'preempt', true}, '"hosts": "n[1-8]"') . ')'),
    'earliest@1' => attempt('reserve(' . request(q{'start', 'earliest', 'not_before', hour(:h)}) . ')'),
    'series@1' => attempt('reserve('
          . request(q{'start', hour(:h), 'until', hour(200)}, '"every": "4 hours", "per_node": "cpus=1", "hosts": "n[1-8],spare[1-4]"') . ')'),
    'release@22'    => attempt('release(id) FROM some_reservation(:k / 8) id'),
    'hole@1'        => attempt("release(id, $window) FROM some_reservation(:k / 4) id"),
    'extend@2'      => attempt('extend(id, hour(:h + 6)) FROM some_reservation(:k / 4) id JOIN reservations USING (id) WHERE lower(during) >= hour(0)'),
    'repair@2'      => attempt('repair(id) FROM some_reservation(:k / 4) id'),
    'amend@2'       => attempt(q{amend(id, '{"nodes": :n}') FROM some_reservation(:k / 4) id}),
    'give_back@1'   => attempt('release_nodes(id, node) FROM some_reservation(:k / 4) id, some_node(id) node'),
    'replace@1'     => attempt('replace_nodes(id, node) FROM some_reservation(:k / 4) id, some_node(id) node'),
    'transfer@1'    => attempt(q{transfer(id, 'team:n') FROM some_reservation(:k / 4) id}),
    'poll@1'        => attempt(q{count(*) FROM poll_events('soak', 50)}),
    'maintenance@1' => attempt("maintenance(hosts(:k, :n), $window)"),
    'group@1'       => attempt("group_maintenance(jsonb_build_object('rack', 'r' || :k / 4), $window)"),
    'available@2'   => attempt('set_available(hosts(:k, :n), :h > 0)'),
    'register@1'    => attempt(q{register_node('n:k', jsonb_build_object('note', :h))}),
    'touch@1'       => attempt(q{register_node('spare:n', jsonb_build_object('note', :h))}),
    'import@1'      => attempt(q{import_nodes(format(E'name,note\nn%s,%s\nn%s,%s', :k, :h, 49 - :k, :n))}),
    'load@2'        => attempt(q{report_load('n:k', jsonb_build_object('load_avg', :h))}),
    'job@1' => attempt(q{add_job('d', gen_random_uuid()::text, :h, } . request(q{'per_node', 'cpus=:n'}) . ')'),
    'schedule@1' => attempt('count(*) FROM schedule(8)'),
    'finish@2'   => attempt(q{finish_job(dag, name) FROM (SELECT * FROM jobs WHERE state = 'running' LIMIT 1) j}),
    'spare@6'    => <<"SQL",
SELECT reservation AS id FROM nodegroup.reserve('{"hosts": "spare[1-$clients]", "duration": "1 hour"}', owner => 'spare') \\gset
SELECT nodegroup.release(:id);
SQL
);
$_ = "\\set n random(1, 4)\n\\set h random(0, 5)\n\\set k random(1, 48)\n$_" for values %scripts;

# Returns whether there was one to kill, once the server has recovered.
sub kill_a_backend {
    my $log = $server->logfile;
    my $recoveries = sub { scalar(() = slurp_file($log) =~ /ready to accept connections/g) };
    my $before = $recoveries->();

    usleep(300_000);
    # pgbench reports no counts if the server goes down before all its clients have connected.
    my $pid = $server->safe_psql('postgres',
        "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'soak' HAVING count(*) = $clients");
    return 0 unless $pid && kill 'KILL', $pid;
    for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
        return 1 if $recoveries->() > $before;
        usleep(100_000);
    }
    die 'the server does not recover';
}

my %count = map { $_ => 0 } qw(calls kills deadlocks errors faults);
my $per_client = int(min($wanted / 2, 12_000) / $clients);
for (my $round = 0; $count{calls} < $wanted; $round++) {    ## no critic
    my $finish = run_scripts($server->connstr('postgres') . ' application_name=soak',
        [ "-c$clients", "-t$per_client", "--random-seed=$round", '--failures-detailed' ], %scripts);
    my $killed = $round % 4 == 1 ? kill_a_backend() : 0;
    my ($status, $output) = $finish->();

    $count{kills} += $killed;
    $count{calls} += $output =~ /^number of transactions actually processed: (\d+)/m ? $1 : die $output;
    $count{deadlocks} += $output =~ /^number of failed transactions: (\d+)/m ? $1 : 0;
    my @errors = $output =~ /(ERROR: .*)/g;
    $count{errors} += @errors + ($status && !$killed);
    diag $_ for @errors;

    my $faults = $server->safe_psql('postgres', 'TABLE faults; SELECT plain.mismatch()');
    $count{faults} += $faults ne '';
    diag $faults if $faults;
    $count{bookings} += $server->safe_psql('postgres', 'SELECT count(*) FROM nodegroup.reservations');
    $server->safe_psql('postgres', 'DELETE FROM nodegroup.jobs; DELETE FROM nodegroup.reservations; DELETE FROM nodegroup.events; VACUUM');
    note join ', ', map { "$count{$_} $_" } sort keys %count;
}

is($count{deadlocks}, 0, 'no deadlock or serialization failure');
is($count{errors},    0, 'no false refusal, and no other error');
is($count{faults},    0, 'no overbooking, and the index agrees with a scan');
cmp_ok($count{bookings}, '>', $wanted / 10, 'of many bookings');

done_testing();
