# A standby answers questions that suppose something, and they leave its index as it was.
use strict;
use warnings;
use Fleet;
use Test::More;

my $primary = fleet_server('primary', init => [ allows_streaming => 1 ]);
$primary->safe_psql('postgres', <<'SQL');
TRUNCATE nodegroup.nodes;
INSERT INTO nodegroup.nodes (name) SELECT 'n' || i FROM generate_series(1, 1000) i;
SELECT FROM nodegroup.reserve('{"nodes": "listed", "hosts": "n[1-2]", "duration": "infinity"}');
SELECT FROM nodegroup.reserve('{"nodes": "listed", "hosts": "n[4-1000]", "end": "2140-01-01Z"}');
SQL
my $standby = fleet_standby($primary, 'standby');
$primary->wait_for_catchup($standby);

sub idle {
    my ($suppose) = @_;
    return qq(SELECT nodegroup.hostlist_agg(node) FROM nodegroup.pick('{"nodes": "all", "suppose": $suppose}');\n);
}

# A few released nodes are laid over the shared index, and many over a copy of it.
is($standby->safe_psql('postgres', idle('{"released": [1], "unavailable": "n2"}') . idle('{}')),
    "n[1,3]\nn3", 'a small reservation is supposed away, for one call');
is($standby->safe_psql('postgres', 'BEGIN;' . idle('{"released": [2]}') . idle('{}') . 'COMMIT;'),
    "n[3-1000]\nn3", 'so is a large one');
is($standby->safe_psql('postgres', <<'SQL'), 't', 'openings supposes too');
SELECT nodegroup.openings('{"nodes": 1000, "suppose": {"released": [1]}}', NULL) = '{[2140-01-01Z,)}';
SQL

my $reader = session($standby);
my $room = q(SELECT count(*) FROM nodegroup.pick('{"nodes": "[1,9]", "prefer": "most", "start": "2150-01-01Z", "owner": "ada"}'));
for my $step ([ q(INSERT INTO nodegroup.limits (name, account, at_once) VALUES ('team', 'team', '{"nodes": 5}')), 9 ],
    [ q(INSERT INTO nodegroup.accounts VALUES ('ada', 'team')), 5 ],
    [ q(UPDATE nodegroup.reservations SET owner = 'ada' WHERE id = 1), 3 ],
    [ q(SELECT nodegroup.release_nodes(1, 'n1')), 4 ],
    [ q(DELETE FROM nodegroup.limits), 9 ]) {
    $primary->safe_psql('postgres', $step->[0]);
    $primary->wait_for_catchup($standby);
    is(run($reader, $room), $step->[1], "a session's limits follow $step->[0]");
}

done_testing();
