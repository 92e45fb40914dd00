# Every inventory in $DATA_DIR/SOURCES.tsv gives its node and cpu totals, with its format detected.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('inventories');
$server->init(extra => ['--encoding=UTF8', '--no-locale']);
$server->start;
$server->safe_psql('postgres', 'CREATE EXTENSION nodegroup');

my @formats = (
    [qr/\.csv$/, 'csv'], [qr/topology\.conf$/, 'slurm_topology'], [qr/slurm\.conf$/, 'slurm_conf'],
    [qr/scontrol|slurm_json/, 'scontrol'], [qr/pbsnodes/, 'pbsnodes'], [qr/qhost/, 'qhost'],
    [qr/kubectl/, 'kubernetes']);

foreach my $source (split /\n/, slurp_file("$ENV{DATA_DIR}/SOURCES.tsv")) {
    my ($file, $nodes, $cpus) = split /\t/, $source;
    next unless $file =~ m{^inventory/} && $nodes;

    my ($format) = map { $_->[1] } grep { $file =~ $_->[0] } @formats;
    my $body = "'" . (slurp_file("$ENV{DATA_DIR}/$file") =~ s/'/''/gr) . "'";
    my $results = $server->safe_psql('postgres', qq{
        SET search_path = nodegroup;
        BEGIN;
        SELECT import_nodes($body);
        SELECT count(*), sum(amount(capacity, 'cpus')) FROM nodes;
        SELECT ARRAY(SELECT (name, properties, capacity, available)::text FROM nodes ORDER BY id)
             = ARRAY(SELECT (name, properties, capacity, available)::text FROM read_nodes($body, '$format'));
        ROLLBACK});
    is($results, "$nodes\n$nodes|" . ($cpus || 0) . "\nt", "$file, as $format");
}

done_testing();
