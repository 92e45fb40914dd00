# The mirror takes node ids without nextval. None comes twice: in a race, after a crash or a failover.
use strict;
use warnings;
use Fleet;
use Test::More;

my $primary = fleet_server('primary', init => [ allows_streaming => 1 ]);
$primary->safe_psql('postgres', <<'SQL');
CREATE TABLE hosts (id serial PRIMARY KEY, name text NOT NULL DEFAULT gen_random_uuid());
SELECT nodegroup.attach('hosts', '{"name": "name"}');
SQL
my $standby = fleet_standby($primary, 'standby');
my $mirrored = 'INSERT INTO hosts SELECT FROM generate_series(1, 50);';
my $direct = 'INSERT INTO nodegroup.nodes (name) SELECT gen_random_uuid() FROM generate_series(1, 5);';

sub numbers_on {
    my ($server, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    is($server->safe_psql('postgres', <<"SQL"), "t\n0|0", $name);
SELECT last_value >= (SELECT max(id) FROM nodegroup.nodes) FROM nodegroup.nodes_id_seq;
$direct $mirrored
SELECT (SELECT count(*) FROM nodegroup.attach_errors),
       (SELECT count(*) FROM hosts WHERE name NOT IN (SELECT n.name FROM nodegroup.nodes n));
SQL
}

my ($status, $output) = run_scripts($primary->connstr('postgres'), [ '--client=4', '--transactions=50' ],
    'mirrored@1' => $mirrored, 'direct@1' => $direct)->();
is($status, 0, 'writers of both kinds run side by side') or diag $output;

# A retry would hide a clash, but not the ids that it used up.
is($primary->safe_psql('postgres', 'SELECT max(id) - count(*) FROM nodegroup.nodes'), 0, '  and use each id once');

my ($admin, $writer) = map { session($primary) } 1 .. 2;
run($admin, 'BEGIN; LOCK nodegroup.nodes IN EXCLUSIVE MODE');
send_sql($writer, $mirrored);
await_waiter($primary);
run($admin, q{SELECT setval('nodegroup.nodes_id_seq', max(id)) FROM nodegroup.nodes; COMMIT});
run($writer, '');
numbers_on($primary, 'the sequence is set under a lock of the table');

my $position = 'SELECT last_value FROM nodegroup.nodes_id_seq';
my $before = run($admin, $position);
run($writer, q{CREATE TEMP TABLE drafts (name text); SELECT nodegroup.attach('drafts', '{"name": "name"}')});
like(error_of($writer, q{BEGIN READ ONLY; INSERT INTO drafts VALUES ('draft'); COMMIT}), qr/read-only/,
    'a read-only transaction adds no node');
is(run($admin, $position), $before, '  and takes no id');
run($writer, q{SELECT nodegroup.detach('drafts')});

# nextval logs 32 ids ahead, and the mirror then sets the standby's sequence back.
run($admin, <<"SQL");
SELECT setval('nodegroup.nodes_id_seq', 65510); $direct
INSERT INTO hosts DEFAULT VALUES
SQL
$primary->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $position), 65517, 'a standby has the next id');

is(run($admin, qq{$direct SELECT lastval() AS own \\gset\n$mirrored SELECT currval('nodegroup.nodes_id_seq') = :own}),
    't', "the mirror leaves even the currval of the nodes' sequence");

for my $case ([ mirror => "$direct $mirrored" ], [ nextval => "$direct $mirrored $direct" ]) {
    my ($drawer, $writes) = @$case;
    $primary->safe_psql('postgres', "CHECKPOINT; $writes");
    $primary->stop('immediate');
    $primary->start;
    numbers_on($primary, "a crash after ids were drawn by $drawer");
}

$primary->wait_for_catchup($standby);
$primary->stop;
$standby->promote;
numbers_on($standby, 'a promoted standby');

done_testing();
