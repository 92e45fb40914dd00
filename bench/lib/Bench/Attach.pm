# What an attached inventory costs its writers.
package Bench::Attach;

use strict;
use warnings;

use Exporter 'import';

use Bench::Timing;

our @EXPORT = qw(attach_table attach_join);

sub update {
    my ($rows, $table, $column) = @_;
    return "\\set i random(1, $rows)\nUPDATE $table SET $column = $column + 1 WHERE id = :i;";
}

sub attach_table {
    my @sizes = @_;
    my $rows = $sizes[-1];

    heading('An attached table');
    new_database();
    script('inventory', n => $rows);
    my $inserting = once(<<~'SQL');
        INSERT INTO nodes (name, properties, capacity)
        SELECT host, jsonb_build_object('rack', rack), ('cpus=' || cores)::resources FROM inventory
        SQL
    new_database();
    script('inventory', n => $rows);
    my $attaching = once(q(SELECT attach('inventory',
        '{"name": "host", "key": "id", "properties": {"rack": "rack"}, "capacity": {"cpus": "cores"}}')));
    costs("attaching $rows rows", $attaching, 'INSERT into nodes', $inserting);

    query('VACUUM ANALYZE', 'CHECKPOINT');
    my ($unmapped, $mapped, $plain, $node) =
      race((map { update($rows, @$_) } [qw(inventory visits)], [qw(inventory cores)], [qw(unattached cores)]),
        "\\set i random(1, $rows)\n\\set cpus random(1, 1000000)\n"
          . "UPDATE nodes SET capacity = ('cpus=' || :cpus)::resources WHERE id = :i;");
    costs('updating an unmapped column', $unmapped, 'unattached', $plain, 1.2);
    costs('updating a mapped column',    $mapped,   'unattached', $plain, 3);
    costs('updating the node itself',    $node,     'unattached', $plain);
}

sub attach_join {
    my %changes;

    heading('An attached join of five tables');
    for my $hosts (1000, 100_000) {
        new_database();
        script('join', n => $hosts);
        ($changes{$hosts}, my ($unused, $plain)) =
          race(map { update($hosts, @$_) } [qw(hosts os)], [qw(hosts visits)], [qw(unattached visits)]);
        query(q{SELECT (SELECT sum(os) FROM hosts) = (SELECT sum((properties ->> 'os')::int) FROM nodes)}) eq 't'
          or die "The nodes have not followed the view.\n";
        costs("updating an unused column, $hosts hosts", $unused, 'unattached', $plain, 1.2);
    }
    costs('changing one of 100000 hosts', $changes{100_000}, 'one of 1000', $changes{1000}, 2);
}

1;
