# The jobs that are timed, as pgbench scripts: for nodegroup, and in the best plain SQL we know.
package Bench::Queries;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw($FLOOR $ROOMY $SCARCE $IDLE $BUSY pick_with pick_share sql_tightest sql_ranked sql_no_fit);

our $FLOOR = 'SELECT generate_series(1, 16);';

# Thresholds change from call to call, so that no answer can be remembered.
our $ROOMY  = "\\set cpus random(7, 9)\n\\set gib random(28, 36)\n";
our $SCARCE = "\\set cpus random(56, 58)\n\\set gib random(124, 132)\n";

# What the plain SQL selects from: the table itself, or the table less what is booked for the next
# two hours. A node's bookings never overlap here, which lets it take a maximum in place of a sweep.
our $IDLE = { with => '', from => 'machine' };
our $BUSY = {
    with => <<~'SQL',
        WITH free AS MATERIALIZED (
            SELECT name, switch, nfs, load, threads, available,
                   cpus_free - coalesce(b.cpus, 0) AS cpus_free, gib_free - coalesce(b.gib, 0) AS gib_free
            FROM machine m LEFT JOIN (
                SELECT machine AS id, max(cpus) AS cpus, max(gib) AS gib FROM booking
                WHERE ends > now() AND starts < now() + '2 hours' GROUP BY machine) b USING (id)
            WHERE available AND nfs IS NOT NULL AND cpus_free - coalesce(b.cpus, 0) >= :cpus
              AND gib_free - coalesce(b.gib, 0) >= :gib)
        SQL
    from => 'free',
};

my $USABLE = 'available AND nfs IS NOT NULL';
my $SHARE  = "$USABLE AND cpus_free >= :cpus AND gib_free >= :gib";

sub pick_with {
    my ($keys) = @_;
    return qq(SELECT node FROM pick('{"same": ["switch", "nfs"], $keys}'::jsonb););
}

sub pick_share {
    my ($thresholds, $keys) = @_;
    return $thresholds . qq(SELECT node FROM pick\('{"nodes": 16, "same": ["switch", "nfs"], $keys)
      . qq("per_node": "cpus=' || :cpus || ',memory=' || :gib || 'GiB"}'\););
}

sub first_of_group {
    my ($source, $eligible, $group, $order) = @_;
    return <<~"SQL";
        $source->{with} SELECT m.name FROM ($group) g, LATERAL (
            SELECT name FROM $source->{from} WHERE $eligible AND (switch, nfs) = (g.switch, g.nfs) $order LIMIT 16) m;
        SQL
}

sub counted {
    my ($source, $eligible, $count) = @_;
    return "SELECT switch, nfs FROM $source->{from} WHERE $eligible GROUP BY switch, nfs HAVING count(*) $count";
}

# Stops at the first exact fit, and counts all groups only if there is none.
sub sql_tightest {
    my ($thresholds) = @_;
    my $eligible = $thresholds ? $SHARE : $USABLE;
    my ($exact, $enough) = map { counted($IDLE, $eligible, $_) } '= 16', '>= 16';
    return ($thresholds // '') . first_of_group($IDLE, $eligible,
        "($exact ORDER BY switch, nfs LIMIT 1) UNION ALL ($enough ORDER BY count(*) LIMIT 1) LIMIT 1", '');
}

sub sql_no_fit {
    my ($source) = @_;
    return $SCARCE . first_of_group($source, $SHARE, counted($source, $SHARE, '>= 16') . ' ORDER BY switch, nfs LIMIT 1', '');
}

# Two ways, since neither wins at every size. The first needs the index, and so the table itself.
sub sql_ranked {
    my ($source) = @_;
    my $by_index = 'SELECT * FROM (' . counted($source, $SHARE, '>= 16') . <<~"SQL";
        ) c ORDER BY (SELECT sum(score) FROM (
            SELECT load / threads AS score FROM machine WHERE $SHARE AND (switch, nfs) = (c.switch, c.nfs)
            ORDER BY load / threads LIMIT 16) best) LIMIT 1
        SQL
    my $by_window = <<~"SQL";
        SELECT switch, nfs FROM (
            SELECT switch, nfs, load / threads AS score,
                   row_number() OVER (PARTITION BY switch, nfs ORDER BY load / threads) AS place
            FROM $source->{from} WHERE $SHARE) ranked
        WHERE place <= 16 GROUP BY switch, nfs HAVING count(*) = 16 ORDER BY sum(score) LIMIT 1
        SQL
    return map { $ROOMY . first_of_group($source, $SHARE, $_, 'ORDER BY load / threads') } $by_window,
      $source == $IDLE ? $by_index : ();
}

1;
