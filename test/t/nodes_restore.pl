# Nodes, their metrics and their id sequence come back from a dump exactly as they were.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('nodes_restore');
$server->init;
$server->start;

$server->safe_psql('postgres', <<'SQL');
CREATE EXTENSION nodegroup;
SELECT nodegroup.register_node('n' || i, '{"pod": "p1", "site": "ams"}', 'tiles=2', '{"heat": 30}')
FROM generate_series(1, 5) i;
DELETE FROM nodegroup.nodes WHERE id IN (2, 5);
-- 0.1.0 left such nodes behind, as an alias did not reach them.
SET session_replication_role = replica;
INSERT INTO nodegroup.aliases (name, term, unit, value) VALUES
    ('pod', 'island', NULL, NULL), ('ams', 'site', NULL, 'amsterdam'),
    ('tiles', 'gpus', '0.5', NULL), ('heat', 'temperature', NULL, NULL);
SQL

my $contents = 'TABLE nodegroup.nodes ORDER BY 1; TABLE nodegroup.metrics ORDER BY 1';
my $expected = $server->safe_psql('postgres', $contents);
like($expected, qr/"pod": "p1", "site": "ams".*tiles=2.*"heat"/s, 'the nodes predate the aliases');

my $folder = PostgreSQL::Test::Utils::tempdir;
my %ways = (parallel => [], inserts => ['--inserts']);
for my $way (sort keys %ways) {
    my $dump = "$folder/$way";
    $server->safe_psql('postgres', "CREATE DATABASE \"$way\"");
    $server->command_ok([ 'pg_dump', '-Fc', @{ $ways{$way} }, '-f', $dump, 'postgres' ], "$way: dump");
    $server->command_ok([ 'pg_restore', '--exit-on-error', '-j', 2, '-d', $way, $dump ], "$way: restore");
    is($server->safe_psql($way, $contents), $expected, "$way: same rows");
    is($server->safe_psql($way, "SELECT nodegroup.register_node('next')"), 6, "$way: no id is used twice");
}

done_testing();
