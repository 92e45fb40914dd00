# Attachments and DAGs survive a dump, whichever way it is restored.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('restore');
$server->init;
$server->start;
$server->safe_psql('postgres', q{
    CREATE EXTENSION nodegroup;
    CREATE TABLE hosts (id int PRIMARY KEY, name text, cpus int) PARTITION BY RANGE (id);
    CREATE TABLE all_hosts PARTITION OF hosts DEFAULT;
    INSERT INTO hosts SELECT n, 'n' || n, n - 2 FROM generate_series(1, 500) AS n;
    CREATE TABLE shelf AS SELECT 1 AS id, 'spare' AS name;
    CREATE VIEW spares AS TABLE shelf;
    CREATE TABLE dropped AS SELECT 'old' AS name;
    SELECT nodegroup.attach('hosts'), nodegroup.attach('spares', '{"name": "name", "via": {"shelf": {"id": "id"}}}'),
           nodegroup.attach('dropped');
    DROP TABLE dropped;

    SELECT nodegroup.import_dag('d', E'JOB a x\nSUBDAG EXTERNAL s s\nPARENT a CHILD s\nPRIORITY a 2',
                                '{"s": "JOB b x\nJOB c x\nPARENT b CHILD c"}', 1);
});

my $contents = q{
    SELECT md5(string_agg(n::text, '' ORDER BY id)) FROM nodegroup.nodes n;
    SELECT * FROM nodegroup.attach_errors WHERE key IS NOT NULL;
    SELECT * FROM nodegroup.jobs ORDER BY id;
    SELECT * FROM nodegroup.job_priorities('d', 'sum') ORDER BY job;
};
my $expected = $server->safe_psql('postgres', $contents);
my $folder = PostgreSQL::Test::Utils::tempdir;
$server->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'postgres' ], 'dumped');

# The tables' data in reverse, as a parallel restore may load it.
my ($listing) = run_command([ 'pg_restore', '-l', "$folder/dump" ]);
my @entries = split /\n/, $listing;
my @data = grep { / TABLE DATA / } @entries;
append_to_file("$folder/reversed", join '', map { (/ TABLE DATA / ? pop @data : $_) . "\n" } @entries);

# A partitioned table has no data of its own, so its triggers need not wait for its partitions'.
my $is_late = qr/ TABLE DATA public all_hosts | TRIGGER public all_hosts /;
append_to_file("$folder/triggers_first", join '', map { "$_\n" } (grep { !/$is_late/ } @entries), grep { /$is_late/ } @entries);

my %ways = (serial => [], parallel => ['-j4'], map { $_ => [ '-L', "$folder/$_" ] } qw(reversed triggers_first));
foreach my $way (sort keys %ways) {
    $server->safe_psql('postgres', "CREATE DATABASE $way");
    $server->command_ok([ 'pg_restore', @{ $ways{$way} }, '-d', $way, "$folder/dump" ], "$way restore");
    is($server->safe_psql($way, $contents), $expected, "$way: same contents");
    is( $server->safe_psql($way, q{
            UPDATE shelf SET name = 'shelved';
            SELECT name FROM nodegroup.nodes WHERE name ~ '^s';
            UPDATE shelf SET name = 'spare';
            SELECT bool_and(follows AND refreshed_at IS NOT NULL) FROM nodegroup.attachments;
        }),
        "shelved\nt", "$way: the view follows");
    is( $server->safe_psql($way, q{
            UPDATE hosts SET name = 'renamed' WHERE id = 3;
            DELETE FROM hosts WHERE id <> 3;
            SELECT nodegroup.refresh('spares'), (SELECT count(*) FROM nodegroup.attach_errors);
            SELECT string_agg(name, ' ' ORDER BY id) FROM nodegroup.nodes;
            INSERT INTO nodegroup.jobs (dag, name) VALUES ('d', 'e') RETURNING id;
            DROP EXTENSION nodegroup;
            DELETE FROM hosts RETURNING name;
        }),
        "1|0\nrenamed old spare\n5\nrenamed",
        "$way: the links hold, and go with the extension");
}

$server->safe_psql('postgres', q{SELECT nodegroup.detach(source) FROM nodegroup.attach_errors WHERE key IS NULL});
my $errors = q{SELECT error FROM nodegroup.attach_errors WHERE key IS NULL ORDER BY 1};
my $listed = q{SELECT source FROM nodegroup.attach_errors WHERE key IS NULL};
my $follows = q{UPDATE hosts SET name = 'renamed' WHERE id = 3; SELECT id FROM nodegroup.nodes WHERE name = 'renamed'};
my $id = $server->safe_psql('postgres', q{SELECT id FROM nodegroup.nodes WHERE name = 'n3'});

sub restore_plain {
    my ($database, @options) = @_;
    $server->command_ok([ 'pg_dump', @options, '-f', "$folder/$database.sql", 'postgres' ], "dumped with @options");
    $server->safe_psql('postgres', "CREATE DATABASE $database");
    $server->safe_psql($database, slurp_file("$folder/$database.sql"));
}

# Two sources that a dump leaves out have the same key, and one that it holds has been renamed.
$server->safe_psql('postgres', q{
    CREATE SCHEMA aside;
    CREATE TABLE aside.one AS SELECT 1 AS id, 'one' AS name;
    CREATE TABLE two AS SELECT 1 AS id, 'two' AS name;
    SELECT nodegroup.attach(source, '{"name": "name", "key": "id"}') FROM unnest('{aside.one,two}'::regclass[]) source;
    ALTER VIEW spares RENAME TO reserves;
});
$expected = $server->safe_psql('postgres', $contents);
for my $way ([ 'partial' ], [ inserted => '--rows-per-insert=1000' ]) {
    my ($database, @options) = @$way;
    restore_plain($database, '-N', 'aside', '-T', 'two', @options);
    is($server->safe_psql($database, $contents), $expected, '  every node is back');
    is($server->safe_psql($database, $errors),
        "the source aside.one was not restored, or was dropped; call detach\n"
          . 'the source public.two was not restored, or was dropped; call detach',
        '  the missing sources are listed');
    is($server->safe_psql($database, "$follows; SELECT nodegroup.refresh('reserves')"), "$id\n1", '  the others are linked');
    is($server->safe_psql($database, q{
            SELECT count(nodegroup.detach(source)) FROM nodegroup.attach_errors WHERE key IS NULL;
            SELECT count(*) FROM nodegroup.attachments;
            SELECT count(*) FROM nodegroup.nodes WHERE name IN ('one', 'two')}),
        "2\n2\n2", '  and detach keeps their nodes');
}

restore_plain('hollow', '--exclude-table-data=all_hosts');
is($server->safe_psql('hollow', $errors), 'its rows differ from the nodes; call refresh', '  the empty source is listed');
like(($server->psql('hollow', q{SELECT nodegroup.refresh('hosts')}))[2], qr/restored without its rows/, '  and not refreshed');
is($server->safe_psql('hollow', $contents), $expected, '  so its nodes stay');
is($server->safe_psql('hollow', q{TRUNCATE hosts; SELECT nodegroup.refresh('hosts'), count(*) FROM nodegroup.nodes}),
    '0|4', '  until it is truncated');

# What was out of step before a dump is so after it, and nothing else is.
$server->safe_psql('postgres', q{ALTER TABLE two ALTER name TYPE text USING 'three'});
restore_plain('stale', '--no-owner');
is($server->safe_psql('stale', $listed), 'two', '  a stale source is still listed');

$server->safe_psql('postgres', q{ALTER TABLE two SET UNLOGGED; SELECT nodegroup.refresh('two')});
is($server->safe_psql('postgres', $listed), '', 'an unlogged source is in step');
$server->stop('immediate');
$server->start;
is($server->safe_psql('postgres', $listed), 'two', '  until a crash empties it');

# Rows that a dump adds to a source that is attached already are another matter.
$server->command_ok([ 'pg_dump', '-a', '-t', 'all_hosts', '-f', "$folder/rows.sql", 'postgres' ], 'dumped the rows alone');
$server->safe_psql('postgres', 'TRUNCATE hosts');
$server->safe_psql('postgres', slurp_file("$folder/rows.sql"));
is( $server->safe_psql('postgres', q{SELECT error FROM nodegroup.attach_errors WHERE source = 'hosts'::regclass}),
    'changes were missed (rows were loaded from a dump); call refresh',
    'the source is listed');

done_testing();
