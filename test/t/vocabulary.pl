# A site's vocabulary reaches other sessions, standbys and subscribers, and outlives a dump.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = PostgreSQL::Test::Cluster->new('primary');
$primary->init(allows_streaming => 'logical');
$primary->start;
$primary->safe_psql('postgres', 'CREATE EXTENSION nodegroup');
$primary->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

sub meaning { return "SELECT (nodegroup.translate_job('request_$_[0] = 2') -> 'per_node') - 'cpus'"; }

# One session reads a name, has the primary make it an alias, waits for the row, and reads again.
sub follows_change {
    my ($server, $database, $name, $test) = @_;
    my $source = $primary->connstr('postgres');
    my $read = meaning($name);
    my $seen = $server->safe_psql($database, <<~"SQL");
        $read;
        \\! psql -Xq -d "$source" -c "INSERT INTO nodegroup.aliases (name, term) VALUES ('$name', 'gpus')"
        SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s';
        DO \$\$ BEGIN
            WHILE NOT EXISTS (SELECT FROM nodegroup.aliases WHERE name = '$name') LOOP
                PERFORM pg_sleep(0.02);
            END LOOP;
        END \$\$;
        $read;
        SQL
    is($seen, qq({"$name": 2}\n{"gpus": 2}), $test);
    return;
}

follows_change($primary, 'postgres', 'cards', 'another session sees a new alias');
follows_change($standby, 'postgres', 'boards', 'so does a session on a standby');
$standby->stop;

$primary->safe_psql('postgres', <<~'SQL');
    CREATE PUBLICATION words FOR TABLE nodegroup.terms, nodegroup.aliases;
    SELECT pg_create_logical_replication_slot('words', 'pgoutput');
    CREATE DATABASE subscriber;
    SQL
my $source = $primary->connstr('postgres');
$source =~ s/'/''/g;
$primary->safe_psql('subscriber', <<~"SQL");
    CREATE EXTENSION nodegroup;
    CREATE SUBSCRIPTION words CONNECTION '$source' PUBLICATION words WITH (create_slot = false);
    SQL
ok($primary->poll_query_until('subscriber', "SELECT bool_and(srsubstate IN ('r', 's')) FROM pg_subscription_rel"),
    'a subscriber copies the tables');
follows_change($primary, 'subscriber', 'units', 'a session on a subscriber sees a new alias');
my $counts = 'SELECT (SELECT count(*) FROM nodegroup.terms), (SELECT count(*) FROM nodegroup.aliases)';
is($primary->safe_psql('subscriber', $counts), $primary->safe_psql('postgres', $counts),
    'the core is not copied a second time');
$primary->safe_psql('subscriber', 'DROP SUBSCRIPTION words');

$primary->safe_psql('postgres', <<~'SQL');
    DROP PUBLICATION words;
    INSERT INTO nodegroup.terms (name, kind) VALUES ('fpgas', 'resource'), ('tpus', 'resource'), ('ram', 'resource');
    INSERT INTO nodegroup.aliases (name, term, unit) VALUES ('pairs', 'fpgas', '2');
    SQL
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$primary->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');

my $site_rows = <<~'SQL';
    SELECT * FROM nodegroup.terms WHERE NOT core ORDER BY name;
    SELECT * FROM nodegroup.aliases WHERE NOT core ORDER BY name;
    SQL
$primary->safe_psql('postgres', 'CREATE DATABASE restored');
$primary->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'restored', $dump ], 'restore');
is($primary->safe_psql('restored', $site_rows), $primary->safe_psql('postgres', $site_rows),
    "the site's rows are all there");
is($primary->safe_psql('restored', join ';', map { meaning($_) } qw(cards tpus pairs ram)),
    qq({"gpus": 2}\n{"tpus": 2}\n{"fpgas": 4}\n{"ram": 2}), 'and mean what they did');

done_testing();
