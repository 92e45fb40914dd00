# A session in a long search holds nobody up.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('long_search');
my ($searcher, $other) = map { session($server) } 1 .. 2;
my $pid = run($searcher, 'SELECT pg_backend_pid()');

# Bin packing, in which three items fill each node exactly.
run($other, <<'SQL');
CREATE TABLE items AS SELECT i, 25000 + abs(hashint4(i)) % 20000 AS size FROM generate_series(0, 89) i;
INSERT INTO nodegroup.terms (name, kind) VALUES ('bin_room', 'resource');
INSERT INTO nodegroup.nodes (name, capacity)
SELECT 'bin' || i % 30, ('bin_room=' || sum(size))::nodegroup.resources FROM items GROUP BY i % 30 ORDER BY i % 30;
CREATE TABLE packing AS
SELECT jsonb_build_object('share_nodes', true,
           'parts', jsonb_agg(jsonb_build_object('per_node', 'bin_room=' || size) ORDER BY i)) AS request
FROM items;
SELECT nodegroup.pick(1)
SQL

# An hourly series, which must start after the tenth of these, and gets there minutes at a time.
run($other, <<'SQL');
SELECT count(nodegroup.maintenance('n1', tstzrange(at, at + '1 minute')))
FROM generate_series(1, 60) i, LATERAL (SELECT timestamptz '2100-01-01' + i * interval '5 days 1 minute') s (at)
SQL

my $packing = 'SELECT count(*) FROM packing, nodegroup.pick(request)';
my $series = q{SELECT count(*) FROM nodegroup.pick('{"hosts": "n1", "start": "earliest", "not_before": "2100-01-01",
    "duration": "10 minutes", "every": "1 hour", "until": "2101-01-01", "time_zone": "Europe/Paris"}')};
my %searches = (
    'a long search' => [ 'BEGIN', $packing ],
    'one after a write of its own' => [ q{BEGIN; INSERT INTO nodegroup.nodes (name) VALUES ('own')}, $packing ],
    'the search for a series' => [ 'BEGIN', $series ],
);
my $added = 0;
for my $name (sort keys %searches) {
    my ($start, $search) = @{ $searches{$name} };
    run($searcher, "$start; SET LOCAL nodegroup.search_budget = 2000000000");
    send_sql($searcher, $search);
    my $searching = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $pid AND state = 'active')";
    $server->poll_query_until('postgres', $searching) or die 'the search does not start';
    for (1 .. 3) {
        my $node = 'added' . ++$added;
        run($other, "SELECT pg_sleep(0.1); INSERT INTO nodegroup.nodes (name) VALUES ('$node')");
        is(run($other, qq{SELECT node FROM nodegroup.pick('{"hosts": "$node"}')}), $node,
            "a pick sees a write during $name");
    }
    run($other, "SELECT pg_cancel_backend($pid)");
    like(error_of($searcher, ''), qr/due to user request/, '  which was still going on');
    run($searcher, 'ROLLBACK');
}
agrees($other, 'the index is right');

done_testing();
