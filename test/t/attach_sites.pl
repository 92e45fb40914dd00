# The recipe that joins several sites' inventories through postgres_fdw.
use strict;
use warnings;

use FindBin;
use PostgreSQL::Test::Cluster;
use Test::More;

my %servers;
foreach my $name (qw(hub paris oslo)) {
    my $server = $servers{$name} = PostgreSQL::Test::Cluster->new($name);
    $server->init;
    $server->start;
    $server->safe_psql('postgres', 'CREATE EXTENSION nodegroup');
}

sub query { return $servers{ $_[0] }->safe_psql('postgres', "SET search_path = nodegroup; $_[1]"); }
sub fleet {
    return query(hub => q{SELECT string_agg(concat_ws(' ', name, properties ->> 'rack', capacity), '; '
                                            ORDER BY name) FROM nodes});
}

foreach my $site (qw(paris oslo)) {
    query($site, q{SELECT register_node('n1', '{"rack": "r1"}', 'cpus=4'), register_node('n2')});
    my %settings = (
        site => $site,
        host => $servers{$site}->host,
        port => $servers{$site}->port,
        dbname => 'postgres',
        user => query($site, 'SELECT current_user'),
        password => 'unused');
    $servers{hub}->safe_psql('postgres', "\\i '$FindBin::Bin/../../examples/sites.sql'",
        extra_params => [ map { "--set=$_=$settings{$_}" } keys %settings ]);
}
is(fleet(), 'oslo-n1 oslo-r1 cpus=4; oslo-n2 ; paris-n1 paris-r1 cpus=4; paris-n2 ',
    'hosts and racks of one name stay apart');

my $id = query(hub => q{SELECT id FROM nodes WHERE name = 'oslo-n1'});
query(oslo => q{UPDATE nodes SET name = 'n9', properties = '{}' WHERE name = 'n1';
                DELETE FROM nodes WHERE name = 'n2'});
is(query(hub => q{SELECT refresh('oslo.fleet')}), 1, 'one node is left in Oslo');
my $refreshed = 'oslo-n9 cpus=4; paris-n1 paris-r1 cpus=4; paris-n2 ';
is(fleet(), $refreshed, 'a refresh follows one site and leaves the other');
is(query(hub => q{SELECT id FROM nodes WHERE name = 'oslo-n9'}), $id, 'a renamed node is kept');

query(hub => q{SELECT attach('oslo.nodes', '{"name": "name", "capacity": "capacity"}')});
is(query(hub => q{SELECT capacity FROM nodes WHERE name = 'n9'}),
    'cpus=4', 'a foreign table is attached directly');
query(hub => q{SELECT detach('oslo.nodes'), unregister_node('n9')});

$servers{paris}->stop;
isnt($servers{hub}->psql('postgres', q{SELECT nodegroup.refresh('paris.fleet')}),
    0, 'a site that is down fails its refresh');
is(fleet(), $refreshed, 'and loses no node');

done_testing();
