# Jobs that go over many rows at once.
package Bench::Bulk;

use strict;
use warnings;

use Exporter 'import';
use List::Util 'min';

use Bench::Timing;

our @EXPORT = qw(timelines priorities import_texts);

# The fastest second call in a session of each, in alternating rounds, since the machine drifts.
sub warm {
    my @queries = @_;
    my @rounds = map { [ map { once($_, $_)->{median} } @queries ] } 1 .. 4;
    return map { my $i = $_; +{ median => min(map { $_->[$i] } @rounds) } } 0 .. $#queries;
}

sub timelines {
    my $steps = <<~'SQL';
        SELECT count(*), max(cpus), max(gib) FROM (
            SELECT at, sum(cpus) OVER so_far AS cpus, sum(gib) OVER so_far AS gib FROM (
                SELECT at, sum(cpus)::int AS cpus, sum(gib)::int AS gib FROM (
                    (SELECT starts AS at, cpus, gib FROM plain_interval ORDER BY starts)
                    UNION ALL (SELECT ends, -cpus, -gib FROM plain_interval ORDER BY ends) ORDER BY at) events
                GROUP BY at) changes
            WINDOW so_far AS (ORDER BY at ROWS UNBOUNDED PRECEDING)) levels
        SQL

    heading('Intervals summed into a step function');
    for my $size (100_000, 1_000_000) {
        new_database();
        script('intervals', n => $size);
        faster("timeline_agg of $size",
            warm("SELECT max_capacity(timeline_agg(during, amount), '(,)') FROM typed_interval", $steps), 5);
    }
}

sub priorities {
    heading('Priorities of 1000000 jobs');
    for my $shape (qw(chain wide)) {
        new_database();
        script('dag', n => 1_000_000, fan_out => $shape eq 'chain' ? 1 : 1000);
        my ($ours, $reading) = warm("SELECT max(effective) FROM job_priorities('big', 'max')", <<~'SQL');
            SELECT (SELECT (max(name), max(priority)) FROM (SELECT * FROM jobs WHERE dag = 'big' OFFSET 0) j),
                   (SELECT (max(parent), max(child)) FROM (SELECT * FROM dependencies WHERE dag = 'big' OFFSET 0) d)
            SQL
        costs($shape, $ours, 'reading', $reading, 5);
    }
}

sub import_texts {
    heading('Importing an inventory, and importing it again');
    my ($few, $many) = map { import_each_format($_) } 2000, 20_000;
    costs("$_: 20000 nodes", $many->{$_}, '2000 nodes', $few->{$_}, 12) for sort keys %$few;
}

sub import_each_format {
    my ($nodes) = @_;
    new_database();
    script('inventory_texts', n => $nodes);
    my %times;
    for my $format (split /\n/, query('SELECT format FROM inventory_text')) {
        query('DROP EXTENSION nodegroup', 'CREATE EXTENSION nodegroup');
        $times{$_} = once("SELECT import_nodes(body) FROM inventory_text WHERE format = '$format'")
          for $format, "$format again";
    }
    return \%times;
}

1;
