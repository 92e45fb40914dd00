# A logical subscriber keeps its own index of the rows that it is sent.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = fleet_server('publisher', init => [ allows_streaming => 'logical' ]);
my $subscriber = fleet_server('subscriber', nodes => 0);
my $reader = session($subscriber);
my $answers = q{SELECT * FROM nodegroup.groups(1, '{rack}'); SELECT * FROM nodegroup.rank_nodes('load_avg + cpus')};
my $connection = $publisher->connstr('postgres');

sub follows {
    my ($name, $sql) = @_;
    $publisher->safe_psql('postgres', $sql);
    $publisher->wait_for_catchup('fleet');
    agrees($reader, $name);
    is(run($reader, $answers), $publisher->safe_psql('postgres', $answers), '  with the answers of the publisher');
}

agrees($reader, 'an empty subscriber');
my $build = run($reader, 'SELECT plain.build()');
$publisher->safe_psql('postgres', <<'SQL');
SELECT nodegroup.reserve('{"nodes": 2, "per_node": "cpus=3", "duration": "1 day"}');
CREATE PUBLICATION fleet FOR TABLE nodegroup.nodes, nodegroup.metrics, nodegroup.reservations, nodegroup.allocations;
CREATE PUBLICATION everything FOR ALL TABLES;
SQL
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION fleet CONNECTION \$\$$connection\$\$ PUBLICATION fleet");
$subscriber->wait_for_subscription_sync($publisher, 'fleet');

follows('the first copy', 'SELECT');
follows('changed nodes', q{SELECT plain.move('n3', 'moved'), nodegroup.unregister_node('n12'), plain.add_nodes(13, 14)});
follows('load reports', q{SELECT nodegroup.report_load('n4', '{"load_avg": 20}')});
follows('bookings', q{SELECT nodegroup.release(1); SELECT nodegroup.reserve('{"nodes": 3, "duration": "1 day"}')});
follows('a shrunken node with a new name', q{UPDATE nodegroup.nodes SET name = 'x', capacity = 'cpus=1' WHERE id = 1});
is(run($reader, 'SELECT plain.build()'), $build, 'all applied to the index in place');
follows('TRUNCATE', 'DELETE FROM nodegroup.reservations; TRUNCATE nodegroup.nodes; SELECT plain.add_nodes(1, 3)');

is($publisher->safe_psql('postgres', q{SELECT tablename FROM pg_publication_tables WHERE tablename ~ '_changes'}),
    '', 'FOR ALL TABLES leaves the change logs out');

# A table that is attached on the subscriber is mirrored there, unless the nodes come from the publisher.
$_->safe_psql('postgres', q{CREATE TABLE hosts (name text PRIMARY KEY); SELECT nodegroup.attach('hosts', '{"name": "name"}')})
  for $publisher, $subscriber;
$publisher->safe_psql('postgres', 'ALTER PUBLICATION fleet ADD TABLE hosts');

sub sends {
    my ($sql) = @_;
    $subscriber->safe_psql('postgres', 'ALTER SUBSCRIPTION fleet REFRESH PUBLICATION');
    $subscriber->wait_for_subscription_sync($publisher, 'fleet');
    $publisher->safe_psql('postgres', $sql);
    $publisher->wait_for_catchup('fleet');
    return $subscriber->safe_psql('postgres',
        q{SELECT name FROM nodegroup.nodes WHERE name ~ '^h' ORDER BY 1; SELECT error FROM nodegroup.attach_errors});
}

is(sends(q{INSERT INTO hosts VALUES ('h1')}), "h1\nchanges were missed (nodegroup.nodes is replicated as well); call refresh",
    'the mirror leaves replicated nodes alone');
$publisher->safe_psql('postgres', 'ALTER PUBLICATION fleet SET TABLE hosts');
$subscriber->safe_psql('postgres', q{SELECT nodegroup.refresh('hosts'), setval('nodegroup.nodes_id_seq', 100)});
is(sends(q{INSERT INTO hosts VALUES ('h2')}), "h1\nh2", 'and otherwise follows the replicated table');

$subscriber->safe_psql('postgres', q{
    SELECT nodegroup.detach('hosts');
    CREATE VIEW fleet AS TABLE hosts;
    SELECT nodegroup.attach('fleet', '{"name": "name", "via": {"hosts": {"name": "name"}}}')});
is(sends(q{UPDATE hosts SET name = 'h3' WHERE name = 'h2'}), "h1\nh3", 'so does a view of it');

$publisher->safe_psql('postgres', q{
    SELECT nodegroup.reserve('{"duration": "1 day"}'), nodegroup.poll_events('c', 0);
    ALTER PUBLICATION fleet ADD TABLE nodegroup.events, nodegroup.event_consumers, nodegroup._consumer_holds, nodegroup._consumer_queue});
$subscriber->safe_psql('postgres', 'TRUNCATE nodegroup.events');
sends(q{SELECT nodegroup.reserve('{"duration": "1 day"}'); SELECT nodegroup.poll_events('c'), nodegroup.poll_events('d')});
my $count = 'SELECT count(*) FROM nodegroup.events';
is($subscriber->safe_psql('postgres', "$count; TABLE nodegroup.event_consumers"), $publisher->safe_psql('postgres', $count),
    'it takes events, but no consumer');

# The manual's publication carries all that is not about the vocabulary, attached sources or sequences.
my ($publication) = slurp_file('docs/operations.md') =~ /(CREATE PUBLICATION .*?;)/s;
for my $server ($publisher, $subscriber) {
    $server->safe_psql('postgres', 'CREATE DATABASE whole');
    fill_database($server, 'whole', $server == $publisher ? 12 : 0);
}
$connection = $publisher->connstr('whole');
$publisher->safe_psql('whole', $publication);
$subscriber->safe_psql('whole', "CREATE SUBSCRIPTION whole CONNECTION \$\$$connection\$\$ PUBLICATION fleet");
$subscriber->poll_query_until('whole', q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
my $everything = slurp_file('test/lib/everything.sql');
$publisher->safe_psql('whole', $everything);
$subscriber->safe_psql('whole', $everything =~ /(CREATE FUNCTION plain\.contents.*)/s);
$publisher->wait_for_catchup('whole');
my $contents = q{SELECT * FROM plain.contents() WHERE name !~ 'aliases|attach|_followed_views|_removed_closures|_seq'};
is($subscriber->safe_psql('whole', $contents), $publisher->safe_psql('whole', $contents), 'a subscriber could take over');

done_testing();
