# The update renames some arguments and replaces request(). It stops only for what cannot go on working.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('update_arguments');
$server->init;
$server->start;

my $built = q{CREATE VIEW built AS SELECT nodegroup.request(2, '{rack}', hosts => 'n[1-2]', exclusive => true, start => 'earliest',
                                                            per_node => 'cpus=1'::nodegroup.resources, duration => interval '1 hour')};
$server->safe_psql('postgres', <<"SQL");
CREATE EXTENSION nodegroup VERSION '0.1.0';
SET search_path = public, nodegroup;
$built;
CREATE VIEW by_position AS SELECT node FROM try_reserve('{"duration": "1 hour"}', name => 'request');
CREATE VIEW as_jsonb AS SELECT node FROM pick(request => '{}'::jsonb);
SQL
my ($dump) = run_command([ 'pg_dump', '--schema-only', $server->connstr('postgres') ]);
$server->safe_psql('postgres', <<'SQL');
SET search_path = public, nodegroup;
CREATE VIEW by_name AS SELECT node FROM pick(request => '{}');
CREATE FUNCTION book() RETURNS text RETURN (reserve(name => 'a', request => '{}')).node;
CREATE TABLE weeks (week periodic_timeline);
CREATE INDEX empty_weeks ON weeks (is_empty(t => week));
SQL

sub update_error { return ($server->psql('postgres', 'ALTER EXTENSION nodegroup UPDATE'))[2] }

like(update_error(), qr/request must be replaced, .*: view public\.built\n/, 'the update names what depends on request');
$server->safe_psql('postgres', 'DROP VIEW built');
is(join('; ', sort(update_error() =~ /[:,] (\w+ public\S+ \("\w+ =>")/g)),
    'function public.book() ("request =>"; index public.empty_weeks ("t =>"; view public.by_name ("request =>"',
    'and exactly what uses the old name of an argument');
$server->safe_psql('postgres', 'DROP VIEW by_name; DROP FUNCTION book; DROP INDEX empty_weeks');
is(update_error(), '', 'without these it goes through');
$server->safe_psql('postgres', $built);

$server->safe_psql('postgres', 'CREATE DATABASE restored');
$server->safe_psql('restored', $dump);
foreach my $database (qw(postgres restored)) {
    is($server->safe_psql($database, q{SELECT FROM nodegroup.register_node('n1'); TABLE as_jsonb; TABLE by_position; TABLE built}),
        qq(n1\nn1\n{"same": ["rack"], "hosts": "n[1-2]", "nodes": 2, "start": "earliest", "duration": "01:00:00", )
          . '"per_node": "cpus=1", "exclusive": true}', "the other views work in $database");
}

done_testing();
