# Writers change every table of an attached join while bookers book. Whenever they pause, the nodes equal the view.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('join', nodes => 0, conf => ['deadlock_timeout = 100ms']);

# There are no foreign keys, so deleting a row of any table changes the view.
$server->safe_psql('postgres', <<'SQL');
CREATE TABLE sites (id int PRIMARY KEY, name text);
CREATE TABLE racks (id int PRIMARY KEY, site_id int);
CREATE TABLE models (id int PRIMARY KEY, cpus int);
CREATE TABLE hosts (id int PRIMARY KEY, name text, rack_id int, model_id int, status text);
CREATE TABLE cables (id int PRIMARY KEY, switch text);
INSERT INTO sites SELECT n, 's' || n FROM generate_series(1, 3) n;
INSERT INTO racks SELECT n, 1 + n % 3 FROM generate_series(1, 6) n;
INSERT INTO models SELECT n, 8 FROM generate_series(1, 3) n;
INSERT INTO hosts SELECT n, 'h' || n, 1 + n % 6, 1 + n % 3, 'active' FROM generate_series(1, 24) n;
CREATE VIEW fleet AS
SELECT h.*, r.site_id, s.name AS site, m.cpus, c.switch
FROM hosts h JOIN racks r ON r.id = h.rack_id JOIN sites s ON s.id = r.site_id JOIN models m ON m.id = h.model_id
LEFT JOIN cables c ON c.id = h.id;

-- A booked node outlives its row, closed.
CREATE VIEW differences AS
WITH wanted AS (
    SELECT name, site, rack_id::text, switch, cpus::numeric, status = 'active', nullif(status, 'active')
    FROM fleet WHERE status <> 'retired'
), mirrored AS (
    SELECT name COLLATE "default", properties ->> 'site', properties ->> 'rack', properties ->> 'switch',
           nodegroup.amount(capacity, 'cpus'), available, reason
    FROM nodegroup.nodes WHERE available OR reason IS DISTINCT FROM 'removed from its inventory'
)
SELECT 'missing ' || d::text AS difference FROM (TABLE wanted EXCEPT ALL TABLE mirrored) d
UNION ALL SELECT 'stale ' || d::text FROM (TABLE mirrored EXCEPT ALL TABLE wanted) d
UNION ALL SELECT error FROM nodegroup.attach_errors;
SQL

my $mapping = '"name": "name", "key": "id", "properties": {"site": "site", "rack": "rack_id", "switch": "switch"},
    "capacity": {"cpus": "cpus"}, "available": {"column": "status", "in": ["active"]}, "reason": "status",
    "where": {"column": "status", "in": ["active", "failed"]}';
my $via = '"hosts": {"id": "id"}, "cables": {"id": "id"}, "racks": {"id": "rack_id"}, "models": {"id": "model_id"}';

sub upsert {
    my ($table, $columns, $values) = @_;
    return "INSERT INTO $table VALUES ($values) ON CONFLICT (id) DO UPDATE SET ($columns) = ROW("
      . join(', ', map { "excluded.$_" } split /, /, $columns) . ");\n";
}

my $draw = join '', map { "\\set $_\n" } 'h random(1, 24)', 'r random(1, 6)', 's random(1, 3)', 'm random(1, 3)', 'v random(1, 8)';
my %writes = (
    'site@3'  => upsert(sites => 'name', q{:s, 's' || :v}),
    'rack@3'  => upsert(racks => 'site_id', ':r, :s'),
    'model@3' => upsert(models => 'cpus', ':m, 8 + :v'),
    'cable@3' => upsert(cables => 'switch', q{:h, 'sw' || :v}),
    'host@8'  => upsert(hosts => 'name, rack_id, model_id, status',
        q{:h, 'h' || :h || '-' || :v % 2, :r, :m, CASE :v WHEN 1 THEN 'failed' WHEN 2 THEN 'retired' ELSE 'active' END}),
    'no_site@1'  => "DELETE FROM sites WHERE id = :s AND :v = 1;\n",
    'no_rack@1'  => "DELETE FROM racks WHERE id = :r AND :v < 3;\n",
    'no_model@1' => "DELETE FROM models WHERE id = :m AND :v = 1;\n",
    'no_cable@1' => "DELETE FROM cables WHERE id = :h;\n",
    'no_host@1'  => "DELETE FROM hosts WHERE id = :h;\n",
);
my %bookings = (
    'book@4' => q{SELECT nodegroup.try_reserve('{"nodes": :s, "same": ["site"], "per_node": "cpus=1", "duration": "1 day"}');} . "\n",
    'release@4' => "SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE upper(during) > now() ORDER BY id OFFSET :s - 1 LIMIT 1;\n",
);
my %single = (%writes, %bookings);
my %longer;
for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE') {
    my $begin = "BEGIN ISOLATION LEVEL $level;\nSELECT count(*) FROM fleet;\n\\sleep :s ms\n";
    my $name = lc $level =~ s/ /_/r;
    $longer{"${name}_$_"} = "$begin$writes{$_}\\sleep :m ms\nCOMMIT;\n" for keys %writes;
    $longer{"${name}_all\@3"} = $begin . join('', @writes{qw(site@3 rack@3 model@3 host@8 cable@3)}) . "COMMIT;\n";
    $longer{"${name}_undone\@3"} = "$begin$writes{'no_host@1'}$writes{'rack@3'}ROLLBACK;\n";
    $longer{"${name}_partly\@3"} = "${begin}SAVEPOINT a;\n$writes{'rack@3'}ROLLBACK TO a;\n$writes{'host@8'}COMMIT;\n";
}
$longer{'prepared@3'} = "BEGIN;\n$writes{'rack@3'}PREPARE TRANSACTION 'p:client_id';\nCOMMIT PREPARED 'p:client_id';\n";
$_ = $draw . $_ for values %single, values %longer;

my $connection = $server->connstr('postgres');
my $transactions = $ENV{STRESS_TRANSACTIONS} // 25;
my $seed = 0;

sub start {
    my ($clients, $length, %scripts) = @_;
    return run_scripts($connection, [ "-c$clients", $length, '--verbose-errors', '--random-seed=' . ++$seed ], %scripts);
}

sub equals_view {
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return is($server->safe_psql('postgres', 'TABLE differences'), '', '  the nodes equal the view');
}

my %mappings = (
    'all tables in via' => qq({$mapping, "via": {$via, "sites": {"id": "site_id"}}}),
    'one table left out' => qq({$mapping, "via": {$via}}),
    'no via'            => "{$mapping}");
for my $way (sort keys %mappings) {
    $server->safe_psql('postgres', "SELECT nodegroup.attach('fleet', '$mappings{$way}')");
    for (1 .. 2) {
        my ($status, $output) = start(5, "-t$transactions", %single)->();
        ok($status == 0 && $output =~ /^number of failed transactions: 0 /m, "$way: single statements meet no error")
          or diag $output;
        equals_view();

        # These may meet serialization failures and deadlocks, which pgbench counts, but no other error.
        my @runs = (start(4, "-t$transactions", %longer), start(2, "-t$transactions", %single));
        my @results = map { [ $_->() ] } @runs;
        is_deeply([ map { $_->[0] } @results ], [ 0, 0 ], "$way: transactions at three levels") or diag map { $_->[1] } @results;
        equals_view();
    }
}
cmp_ok($server->safe_psql('postgres', 'SELECT count(*) FROM nodegroup.reservations'), '>', 20, 'the bookers have booked');

$server->safe_psql('postgres', "SELECT nodegroup.attach('fleet', '$mappings{'all tables in via'}')");
my $next_xid = 'pg_snapshot_xmax(pg_current_snapshot())::text::bigint';
my $crash_at = $server->safe_psql('postgres', "SELECT $next_xid + 400");
my @runs = (start(3, '-T60', %longer), start(3, '-T60', %single));
$server->poll_query_until('postgres', "SELECT $next_xid > $crash_at") or die "The writers have stalled.\n";
$server->stop('immediate');
$_->() for @runs;
$server->start;
$server->safe_psql('postgres', q{SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts \gexec});
equals_view();
is((start(5, "-t$transactions", %single)->())[0], 0, 'writers go on after a crash');
equals_view();
is($server->safe_psql('postgres', 'SELECT nodegroup.verify_index()'), '', 'the index is right');

done_testing();
